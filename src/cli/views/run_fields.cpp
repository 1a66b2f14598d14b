#include <array>

#include "cli/views/json_fields.hpp"
#include "cli/views/what_ran.hpp"

namespace rrun::cli {
namespace {

using as_json::dollars;
using as_json::or_null;
using as_json::seconds;

constexpr std::array kKindNames = {"run", "dev", "sweep", "pipeline", "holder", "controller"};

OrderedJson moment(std::optional<Instant> instant) {
  return instant ? OrderedJson(to_iso8601(*instant)) : OrderedJson();
}

OrderedJson queue_object(const RunRecord& run) {
  if (run.queue.job.empty()) return {};
  return {{"job", run.queue.job.substr(run.queue.job.rfind(' ') + 1)},
          {"reason", or_null(run.life.queued ? run.queue.why : "")},
          {"expected_start", moment(run.life.queued ? run.queue.expected_at : std::nullopt)}};
}

OrderedJson instance_object(const MachineRecord& machine) {
  return backend_for(machine.target).traits().is_acquired ? object_of(instance_fields(), machine) : OrderedJson();
}

OrderedJson durations_object(const Durations& took) {
  return {{"startup", seconds(took.startup)},
          {"execution", seconds(took.execution)},
          {"termination", seconds(took.termination)},
          {"total", seconds(took.total)}};
}

OrderedJson startup_object(const RunRecord& run) {
  OrderedJson object = OrderedJson::object();
  for (const auto& [phase, span] : run.startup) object[phase] = seconds(span);
  return object;
}

OrderedJson cause_object(const Problem& found) { return {{"cause", found.message}, {"cure", found.cure}}; }

OrderedJson deps_file(const RunRecord& run) {
  return run.project.deps ? OrderedJson(run.project.deps->file) : OrderedJson();
}

OrderedJson upload_object(const LaunchPlan& plan) {
  OrderedJson largest = OrderedJson::array();
  for (const auto& [path, size] : largest_paths(plan.files.manifest()))
    largest.push_back({{"path", path}, {"bytes", size}});
  return {{"source", or_null(plan.run.job.source)},
          {"files", count_files(plan.files.manifest())},
          {"bytes", plan.run.totals.upload_bytes},
          {"largest", largest},
          {"left_out", plan.files.selection.left_out}};
}

}  // namespace

OrderedJson as_json::params(const Words& assignments) {
  OrderedJson object = OrderedJson::object();
  for (const std::string& param : assignments) object[split_assignment(param).name] = split_assignment(param).value;
  return object;
}

const Fields<RunView>& run_fields() {
  static const Fields<RunView> kFields = {
      {"id", "The run's id", [](auto& it) -> OrderedJson { return it.run.id; }},
      {"name", "Its name", [](auto& it) -> OrderedJson { return it.run.job.name; }},
      {"state",
       "`starting`, `queued`, `running`, `parked`, `succeeded`, `failed`, `cancelled`, `stopped` early, `limit` or "
       "`lost`; `elsewhere` "
       "if another "
       "computer has the run, and `unknown` if nothing tells any more",
       [](auto& it) -> OrderedJson { return state_name(it.run.life); }},
      {"exit_code", "What rrun exits with, once that is known", [](auto& it) -> OrderedJson { return it.exit_code(); }},
      {"job_exit_code", "The job's own status, if it ended by itself",
       [](auto& it) -> OrderedJson { return it.run.life.job_exit_code; }},
      {"error", "What ended the run or holds it up, unless that was the job itself",
       [](auto& it) -> OrderedJson { return or_null(it.problem().message); }},
      {"cure", "What to do about that", [](auto& it) -> OrderedJson { return or_null(it.problem().cure); }},
      {"failed_rank", "The first rank that failed", [](auto& it) -> OrderedJson { return it.run.failure.rank; }},
      {"diagnosis", "Known causes of a failure, each with `cause` and `cure`",
       [](auto& it) -> OrderedJson { return each_of(it.run.failure.diagnosis, cause_object); }},
      {"nodes", "How many machines it has", [](auto& it) -> OrderedJson { return it.run.job.nodes; }},
      {"kind", "`run`, `dev`, `sweep` or `pipeline`",
       [](auto& it) -> OrderedJson { return kKindNames.at(static_cast<std::size_t>(it.run.kind)); }},
      {"part_of", "For a trial or a stage, the id of its sweep or pipeline",
       [](auto& it) -> OrderedJson { return or_null(it.run.series_id); }},
      {"seconds", "`startup` (with the wait for each relaunch), `execution`, `termination` and `total`",
       [](auto& it) -> OrderedJson { return durations_object(durations(it.run.life, now())); }},
      {"startup_seconds",
       "Where the time before the command went: `launch`, `connect` (with the boot), `upload`, `data`, `pull` (what "
       "was left of it after the upload) and `setup` (with `--deps`), as far as the run had them",
       [](auto& it) -> OrderedJson { return startup_object(it.run); }},
      {"cost_usd", "The estimated bill, with that of its controller, if it is known",
       [](auto& it) -> OrderedJson { return dollars(it.cost()); }},
      {"cost_is_upper_bound", "Whether the instance powered itself off at a time that rrun has not learnt",
       [](auto& it) -> OrderedJson { return it.machine.bill.is_upper_bound(); }},
      {"uncounted_cost_usd",
       "The most that an instance may have cost on top, if the cloud no longer says when it ended",
       [](auto& it) -> OrderedJson { return dollars(it.machine.bill.most_uncounted()); }},
      {"attempts", "1, and one more for each relaunch", [](auto& it) -> OrderedJson { return it.run.attempts(); }},
      {"results", "The folder that results come back to", [](auto& it) -> OrderedJson { return it.run.job.results; }},
      {"result_files", "How many files have come back",
       [](auto& it) -> OrderedJson { return it.run.totals.result_files; }},
      {"result_bytes", "Their size", [](auto& it) -> OrderedJson { return it.run.totals.result_bytes; }},
      {"on", "The target", [](auto& it) -> OrderedJson { return it.run.job.on; }},
      {"controller", "Its `--controller`", [](auto& it) -> OrderedJson { return or_null(it.run.job.controller); }},
      {"owner", "Who launched it, for a run on an instance or from a store",
       [](auto& it) -> OrderedJson { return or_null(it.machine.plan.owner); }},
      {"command", "The command", [](auto& it) -> OrderedJson { return it.command(); }},
      {"image", "The container's image", [](auto& it) -> OrderedJson { return or_null(it.run.image); }},
      {"image_digest", "Its digest in the registry, or the id of one that was built on the machine",
       [](auto& it) -> OrderedJson { return or_null(it.run.image_digest); }},
      {"deps", "The file whose dependencies were installed", [](auto& it) -> OrderedJson { return deps_file(it.run); }},
      {"git", "`commit`, `branch` and `dirty`, if the folder is in a repository",
       [](auto& it) -> OrderedJson { return git_object(it.run); }},
      {"resumed_from", "The id of the run whose results it started with",
       [](auto& it) -> OrderedJson { return or_null(it.run.job.resume); }},
      {"max_time", "The time limit, in seconds",
       [](auto& it) -> OrderedJson { return seconds(it.run.job.limits.max_time); }},
      {"max_cost", "The cap, in dollars", [](auto& it) -> OrderedJson { return dollars(it.run.job.limits.max_cost); }},
      {"created_at", "When it was launched, in ISO 8601 and UTC",
       [](auto& it) -> OrderedJson { return moment(it.run.life.created_at); }},
      {"started_at", "When the job started", [](auto& it) -> OrderedJson { return moment(it.run.life.started_at); }},
      {"ended_at", "When the job ended", [](auto& it) -> OrderedJson { return moment(it.run.life.ended_at); }},
      {"supervised", "Whether a background process on this computer is following it",
       [](auto& it) -> OrderedJson { return it.supervised; }},
      {"waiting", "Whether its next trial, stage or attempt waits for `rrun attach` on this computer",
       [](auto& it) -> OrderedJson { return it.waits_for_this_computer(); }},
      {"cleaned_up", "Whether nothing of it is left elsewhere",
       [](auto& it) -> OrderedJson { return it.run.life.stage == Stage::kSettled; }},
      {"instance", "The first node's [instance](#instance), if it has one",
       [](auto& it) -> OrderedJson { return instance_object(it.machine); }},
      {"queue", "On a cluster: its `job` there, and while it waits the `reason` and the `expected_start`",
       [](auto& it) -> OrderedJson { return queue_object(it.run); }},
      {"job", "The options that it ran with, as a job file", [](auto& it) -> OrderedJson { return job_object(it); }},
      {"packages", "The version of each package in the job's Python",
       [](auto& it) -> OrderedJson { return packages_object(it); }},
      {"diff", "The uncommitted changes, for `git apply`", [](auto& it) -> OrderedJson { return diff_object(it); }},
  };
  return kFields;
}

const Fields<MachineRecord>& instance_fields() {
  static const Fields<MachineRecord> kFields = {
      {"id", "The instance's id", [](auto& it) -> OrderedJson { return or_null(it.instance.id); }},
      {"type", "Its type", [](auto& it) -> OrderedJson { return it.plan.type; }},
      {"region", "Its region", [](auto& it) -> OrderedJson { return it.plan.region; }},
      {"account", "The account that it is in", [](auto& it) -> OrderedJson { return it.plan.account; }},
      {"ami", "Its machine image", [](auto& it) -> OrderedJson { return or_null(it.plan.system_image); }},
      {"disk_gib", "The size of its root disk", [](auto& it) -> OrderedJson { return it.plan.disk_gib; }},
      {"disk_mibps", "That disk's throughput, in MiB/s", [](auto& it) -> OrderedJson { return it.plan.disk_mibps; }},
      {"volume", "That disk's id", [](auto& it) -> OrderedJson { return or_null(it.instance.volume); }},
      {"address", "The address that SSH goes to", [](auto& it) -> OrderedJson { return or_null(it.instance.address); }},
      {"accelerator", "`nvidia`, `gaudi`, `neuron`, `amd` or `none`",
       [](auto& it) -> OrderedJson { return or_null(it.plan.vendor); }},
      {"devices", "How many devices it has", [](auto& it) -> OrderedJson { return it.plan.devices; }},
      {"spot", "Whether it is a spot instance", [](auto& it) -> OrderedJson { return it.plan.spot; }},
      {"hourly_usd", "The price of its compute on demand",
       [](auto& it) -> OrderedJson { return dollars(it.plan.compute_hourly_usd); }},
  };
  return kFields;
}

const Fields<MemberView>& member_fields() {
  static const Fields<MemberView> kFields = {
      {"number", "Its place, from 1", [](auto& it) -> OrderedJson { return it.number; }},
      {"name", "Its name", [](auto& it) -> OrderedJson { return it.name; }},
      {"id", "The id of its run, if it has one", [](auto& it) -> OrderedJson { return or_null(it.run_id); }},
      {"params", "Its values from the matrix", [](auto& it) -> OrderedJson { return as_json::params(it.params); }},
      {"on", "Its target", [](auto& it) -> OrderedJson { return it.on; }},
      {"state", "As for a run, or `pending`, `cached` or `skipped`", [](auto& it) -> OrderedJson { return it.state; }},
      {"exit_code", "As for a run", [](auto& it) -> OrderedJson { return it.exit_code; }},
      {"error", "As for a run", [](auto& it) -> OrderedJson { return or_null(it.error); }},
      {"metrics", "The last value of each metric", [](auto& it) -> OrderedJson { return it.metrics; }},
      {"step", "How far it has come, in steps or else in epochs",
       [](auto& it) -> OrderedJson { return it.position ? OrderedJson(it.position->at) : OrderedJson(); }},
      {"stage", "For a trial in a pipeline, its stage", [](auto& it) -> OrderedJson { return or_null(it.stage); }},
      {"is_best", "Whether it is the best trial of its sweep or stage",
       [](auto& it) -> OrderedJson { return it.is_best; }},
      {"why_stopped", "Why `--stop-early` has ended it",
       [](auto& it) -> OrderedJson { return or_null(it.why_behind); }},
      {"saved_seconds", "How much less it has then run than the trials that succeeded, on average",
       [](auto& it) -> OrderedJson { return it.saved ? seconds(*it.saved) : OrderedJson(); }},
      {"saved_usd", "How much less it has cost", [](auto& it) -> OrderedJson { return dollars(it.saved_usd); }},
      {"seconds", "As for a run",
       [](auto& it) -> OrderedJson { return it.took ? durations_object(*it.took) : OrderedJson(); }},
      {"cost_usd", "Its share of its instance, while it had it",
       [](auto& it) -> OrderedJson { return dollars(it.cost); }},
      {"speedup", "How many times faster it ran than the slowest that differs only in `devices`, `on` or `nodes`",
       [](auto& it) -> OrderedJson { return it.speedup; }},
      {"results", "Its results folder", [](auto& it) -> OrderedJson { return it.results; }},
  };
  return kFields;
}

const Fields<LaunchPlan>& plan_fields() {
  static const Fields<LaunchPlan> kFields = {
      {"name", "The run's name", [](auto& it) -> OrderedJson { return it.run.job.name; }},
      {"on", "The target", [](auto& it) -> OrderedJson { return it.run.job.on; }},
      {"command", "The command", [](auto& it) -> OrderedJson { return describe_command(it.run.job); }},
      {"image", "The image, as far as it is known before the machine is seen",
       [](auto& it) -> OrderedJson { return or_null(expected_image(it)); }},
      {"deps", "The file whose dependencies would be installed",
       [](auto& it) -> OrderedJson { return deps_file(it.run); }},
      {"nodes", "How many machines", [](auto& it) -> OrderedJson { return it.run.job.nodes; }},
      {"instance", "The [instance](#instance) that would be tried first",
       [](auto& it) -> OrderedJson { return instance_object(it.machine); }},
      {"hourly_usd", "The price with the disk and the address",
       [](auto& it) -> OrderedJson { return dollars(it.budget ? it.machine.plan.hourly_usd() : 0.0); }},
      {"worst_cost_usd", "The most that the run can cost, if that is bounded and known",
       [](auto& it) -> OrderedJson { return dollars(it.budget ? it.budget->worst_cost : 0.0); }},
      {"max_time", "The time limit, in seconds",
       [](auto& it) -> OrderedJson { return seconds(it.run.job.limits.max_time); }},
      {"max_cost", "The cap, in dollars", [](auto& it) -> OrderedJson { return dollars(it.run.job.limits.max_cost); }},
      {"upload", "`source`, `files`, `bytes`, `left_out`, and `largest` with `path` and `bytes`",
       [](auto& it) -> OrderedJson { return upload_object(it); }},
  };
  return kFields;
}

}  // namespace rrun::cli
