#include "ledger/record_codec.hpp"

#include "base/codec.hpp"

namespace rrun {

void name_keys(Limits& it, Keys& key) {
  key("max_time", it.max_time);
  key("max_cost", it.max_cost);
  key("for_controller", it.for_controller);
}

void name_keys(CloudOptions& it, Keys& key) {
  key("region", it.region);
  key("profile", it.profile);
  key("disk_gib", it.disk_gib);
  key("tags", it.tags);
  key("spot", it.spot);
  key.other_text(it.options, {"region", "profile"});
}

void name_keys(Job& it, Keys& key) {
  key("command", it.command);
  key("script", it.script);
  key("params", it.params);
  key("on", it.on);
  key("controller", it.controller);
  key("name", it.name);
  key("source", it.source);
  key("excludes", it.excludes);
  key("outputs", it.outputs);
  key("results", it.results);
  key("mirror", it.mirror);
  key("image", it.image);
  key("docker_args", it.docker_args);
  key("runtime_args", it.runtime_args);
  key("setup", it.setup);
  key("remote_dir", it.remote_dir);
  key("env", it.env);
  key("env_file", it.env_file);
  key("secrets", it.secrets);
  key("limits", it.limits);
  key("boot_timeout", it.boot_timeout);
  key("hold", it.hold);
  key("grace", it.grace);
  key("aws", it.cloud);
  key("had_tokens", it.had_tokens);
  key("devices", it.devices);
  key("all_devices", it.all_devices);
  key("launcher", it.launcher);
  key("procs", it.procs);
  key("nodes", it.nodes);
  key("inputs", it.inputs);
  key("store", it.store);
  key("idle_timeout", it.idle_timeout);
  key("retries", it.retries);
  key("wait_for_capacity", it.wait_for_capacity);
  key("keep", it.keep);
  key("keep_on_failure", it.keep_on_failure);
  key("ports", it.ports);
  key("jupyter", it.jupyter);
  key("checkpoints", it.checkpoints);
  key("hydra_params", it.hydra_params);
  key("interactive", it.interactive);
  key("resume", it.resume);
  key("git", it.git);
  key("deps", it.deps);
  key("dockerfile", it.dockerfile);
  key("entrypoint", it.entrypoint);
  key.unless(!it.shares_devices, "shares_devices", it.shares_devices);
  key.unless(it.shell_limits.empty(), "shell_limits", it.shell_limits);
  key.unless(!it.declines_source_cache, "declines_source_cache", it.declines_source_cache);
  key.unless(!it.declines_mirror, "declines_mirror", it.declines_mirror);
  key.unless(it.metric.empty(), "metric", it.metric);
  key.unless(!it.stops_early_from, "stops_early_from", it.stops_early_from);
  key.unless(it.sources.empty(), "sources", it.sources);
}

void name_keys(Declaration& it, Keys& key) {
  key("kind", it.kind);
  key("file", it.file);
  key("folder", it.folder);
  key("python", it.python);
  key("local", it.local);
  key("groups", it.groups);
  key("has", it.has);
  key("key", it.key);
}

void name_keys(GitState& it, Keys& key) {
  key("commit", it.commit);
  key("branch", it.branch);
  key("dirty", it.dirty);
}

void name_keys(Project& it, Keys& key) {
  key("root", it.root);
  key("subfolder", it.subfolder);
  key("deps", it.deps);
  key("tools", it.tools);
  key("git", it.git);
  key("repositories", it.repositories);
  key("dockerfile", it.dockerfile);
  key("base_image", it.base_image);
}

void name_keys(Problem& it, Keys& key) {
  key("message", it.message);
  key("cure", it.cure);
}

void name_keys(Lifecycle& it, Keys& key) {
  key("stage", it.stage);
  key("outcome", it.outcome);
  key("job_exit_code", it.job_exit_code);
  key("error", it.error);
  key("parked", it.parked);
  key.unless(!it.queued, "queued", it.queued);
  key("results_lost", it.results_lost);
  key("created_at", it.created_at);
  key("started_at", it.started_at);
  key("ended_at", it.ended_at);
  key("released_at", it.released_at);
  key("interrupted_at", it.interrupted_at);
  key("between_attempts", it.between_attempts);
  key.unless(it.why_behind.empty(), "why_behind", it.why_behind);
}

void name_keys(MeetingPlace& it, Keys& key) {
  key("address", it.address);
  key("ports", it.ports);
  key("procs", it.procs);
}

void name_keys(Request& it, Keys& key) {
  key("asked", it.asked);
  key("answered", it.answered);
  key("problem", it.problem);
}

void name_keys(ControllerLink& it, Keys& key) {
  key("id", it.id);
  key("is_there", it.is_there);
  key("life", it.life);
  key("digest", it.digest);
  key("offered", it.offered);
  key("received", it.received);
}

void name_keys(QueuePart& it, Keys& key) {
  key("submitter_id", it.submitter_id);
  key("stages_there", it.stages_there);
  key("series_ends_with", it.series_ends_with);
  key("submitted_at", it.submitted_at);
  key("time_limit", it.time_limit);
  key("job", it.job);
  key("why", it.why);
  key("expected_at", it.expected_at);
  key("tries", it.tries);
}

void name_keys(RunRecord& it, Keys& key) {
  key("id", it.id);
  key("job", it.job);
  key("life", it.life);
  key("machine_id", it.machine_id);
  key("attempts", it.attempt.number);
  key("start_failed", it.attempt.start_failed);
  key.unless(it.startup.empty(), "startup", it.startup);
  key("image", it.image);
  key("upload_bytes", it.totals.upload_bytes);
  key("result_files", it.totals.result_files);
  key("result_bytes", it.totals.result_bytes);
  key("busy_files", it.totals.busy_files);
  key("trouble", it.health.stall_reason);
  key("fetch", it.requests.fetch);
  key("extend", it.requests.extend);
  key("extend_disk_gib", it.requests.extend_disk_gib);
  key("limits_before_extend", it.requests.limits_before_extend);
  key("needs_credentials", it.health.needs_credentials);
  key("failed_rank", it.failure.rank);
  key("rank_failed_at", it.failure.rank_failed_at);
  key("diagnosis", it.failure.diagnosis);
  key("lead_id", it.node.lead_id);
  key("node", it.node.number);
  key("group_key", it.node.group_key);
  key("meeting_place", it.node.meeting_place);
  key("stopped_by_other_node", it.node.stopped_by_other_node);
  key("kind", it.kind);
  key("machine_was_taken", it.attempt.machine_was_taken);
  key("attempt_started_at", it.attempt.started_at);
  key.unless(!it.attempt.stopped_at, "attempt_stopped_at", it.attempt.stopped_at);
  key("ran_before", it.attempt.ran_before);
  key("stdout_before", it.attempt.stdout_before);
  key("stderr_before", it.attempt.stderr_before);
  key("samples_before", it.attempt.samples_before);
  key("workspace", it.reuse.workspace);
  key("setup_key", it.reuse.setup_key);
  key("overlays", it.reuse.overlays);
  key("only_in_store", it.totals.only_in_store);
  key("downloaded_bytes", it.totals.downloaded_bytes);
  key("resume", it.requests.resume);
  key("park", it.requests.park);
  key("is_set_up", it.dev.is_set_up);
  key("is_synced", it.dev.is_synced);
  key("jupyter_port", it.dev.jupyter_port);
  key("series_id", it.series_id);
  key("parallel", it.series.parallel);
  key("reruns", it.series.reruns);
  key("holder_id", it.holder.id);
  key("holder_attempt", it.holder.attempt);
  key("share_of_holder", it.holder.share);
  key("may_be_repeated", it.attempt.may_be_repeated);
  key("asked_for_at", it.requests.asked_for_at);
  key("setback", it.health.setback);
  key("busy_names", it.totals.busy_names);
  key("marks_before", it.attempt.marks_before);
  key.unless(it.attempt.metrics_before == 0, "metrics_before", it.attempt.metrics_before);
  key("image_digest", it.image_digest);
  key("skipped_entrypoint", it.skipped_entrypoint);
  key("is_end_notified", it.is_end_notified);
  key("project", it.project);
  key("screen", it.screen);
  key.unless(it.requests.orders.empty(), "order", it.requests.order);
  key.unless(it.requests.orders.empty(), "orders", it.requests.orders);
  key("member_number", it.member_number);
  key("standing", it.sharing.standing);
  key("computer", it.sharing.computer);
  key("wants_results", it.sharing.wants_results);
  key("has_caught_up", it.sharing.has_caught_up);
  key("revision", it.sharing.revision);
  key.unless(it.controller.id.empty(), "controller", it.controller);
  key.unless(it.queue == QueuePart(), "queue", it.queue);
}

void name_keys(Member& it, Keys& key) {
  key("number", it.number);
  key("name", it.name);
  key("params", it.params);
  key("job", it.job);
  key("snapshot", it.snapshot);
  key("setup_key", it.setup_key);
  key("upload_bytes", it.upload_bytes);
  key("fit", it.reuse_key);
  key("state", it.state);
  key("run_id", it.run_id);
  key("why_skipped", it.why_skipped);
  key("skipped_as", it.skipped_as);
  key("fingerprint", it.fingerprint);
  key.unless(it.stage.empty(), "stage", it.stage);
  key.unless(it.stage.empty(), "parallel", it.parallel);
  key.unless(it.stage.empty(), "is_best", it.is_best);
  key("project", it.project);
}

void name_keys(Charge& it, Keys& key) {
  key("kind", it.kind);
  key("hourly_usd", it.hourly_usd);
  key("from", it.from);
  key("to", it.to);
  key("end_unseen", it.end_unseen);
  key("least", it.least);
  key("saved_hourly_usd", it.saved_hourly_usd);
  key("may_last_to", it.may_last_to);
}

void name_keys(Bill& it, Keys& key) {
  key("charges", it.charges);
  key("power_off_by", it.power_off_by);
}

void name_keys(MachinePlan& it, Keys& key) {
  key("account", it.account);
  key("owner", it.owner);
  key("region", it.region);
  key("type", it.type);
  key("architecture", it.architecture);
  key("ami", it.system_image);
  key("ami_name", it.system_image_name);
  key("vendor", it.vendor);
  key("device_name", it.device_name);
  key("devices", it.devices);
  key("disk_gib", it.disk_gib);
  key("nodes", it.nodes);
  key("spot", it.spot);
  key("has_public_address", it.has_public_address);
  key("compute_hourly_usd", it.compute_hourly_usd);
  key("disk_usd_per_gib_month", it.disk_usd_per_gib_month);
  key("cpu_surcharge_hourly_usd", it.cpu_surcharge_hourly_usd);
  key("free_processors", it.free_processors);
  key("disk_mibps", it.disk_mibps);
  key("other_disks_gib", it.other_disks_gib);
  key("spot_usd", it.spot_usd);
  key("spot_limit_usd", it.spot_limit_usd);
  key("ends_at", it.ends_at);
}

void name_keys(MachineState& it, Keys& key) {
  key("id", it.id);
  key("state", it.state);
  key("type", it.type);
  key("address", it.address);
  key("volume", it.volume);
  key("launch_asked_at", it.launch_asked_at);
  key("attempt", it.attempt);
  key("restarted", it.started_for_collection);
}

void name_keys(MachineRecord& it, Keys& key) {
  key("id", it.id);
  key("run_id", it.run_id);
  key("target", it.target);
  key("remote_dir", it.remote_dir);
  key("holds_run", it.has_remote_folder);
  key("plan", it.plan);
  key("instance", it.instance);
  key("bill", it.bill);
  key("lead_id", it.lead_id);
  key("node", it.node);
  key("budget_from", it.budget_from);
  key("spent_before", it.spent_before);
  key("fit", it.keep.reuse_key);
  key("idle_until", it.keep.idle_until);
  key("heir_id", it.keep.successor_id);
  key("first_id", it.keep.first_id);
  key("taken_from", it.keep.previous_run_id);
}

namespace {

// Whoever waits reads the same few records again and again, and decoding is most of what that costs.
template <class Record>
const Record& decode(std::string_view bytes) {
  thread_local std::deque<std::pair<std::string, Record>> recent;
  const auto found = std::ranges::find(recent, bytes, &std::pair<std::string, Record>::first);
  if (found != recent.end()) return found->second;
  if (recent.size() == kRecentRecords) recent.pop_back();
  return recent.emplace_front(bytes, from_cbor<Record>(bytes)).second;
}

}  // namespace

std::string encode_record(const RunRecord& run, std::string_view stored) { return to_cbor_over(stored, run); }
std::string encode_record(const MachineRecord& machine) { return to_cbor_over(machine.stored, machine); }
std::string encode_record(const Member& member, std::string_view stored) { return to_cbor_over(stored, member); }
std::string encode_record(const Job& job) { return to_cbor(job); }

// Each record is a string of its own, so that a machine's keeps the keys of its backend.
std::string encode_dossier(const Dossier& dossier) {
  return to_cbor({{"runs", each_of(dossier.runs, [](const Records& each) { return encode_record(each.run); })},
                  {"machines", each_of(dossier.runs, [](const Records& each) { return encode_record(each.machine); })},
                  {"members", each_of(dossier.members, [](const Member& each) { return encode_record(each); })}});
}

Dossier decode_dossier(std::string_view bytes) {
  auto parts = from_cbor<std::map<std::string, Words>>(bytes);
  if (parts["runs"].size() != parts["machines"].size()) throw Error("damaged data: a run lacks its machine");
  Dossier dossier{.members = each_of(parts["members"], decode_member)};
  for (std::size_t index = 0; index < parts["runs"].size(); ++index) {
    RunRecord run = decode_run(parts["runs"][index]);
    MachineRecord machine = decode_machine(parts["machines"][index]);
    if (!is_plain(run.id, "") || !is_plain(machine.id, ""))  // they name folders
      throw Error(fmt::format("damaged data: {} is no id of a run", in_quotes(run.id)));
    dossier.runs.push_back({std::move(run), std::move(machine)});
  }
  return dossier;
}

Member decode_member(std::string_view bytes) { return decode<Member>(bytes); }
RunRecord decode_run(std::string_view bytes) { return decode<RunRecord>(bytes); }
MachineRecord decode_machine(std::string_view bytes) {
  auto machine = decode<MachineRecord>(bytes);
  machine.stored = bytes;
  return machine;
}

}  // namespace rrun
