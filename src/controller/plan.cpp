#include "controller/plan.hpp"

#include <set>

#include "base/units.hpp"
#include "control/carrying.hpp"
#include "control/kept_machines.hpp"
#include "controller/share.hpp"
#include "job/carried.hpp"
#include "job/input.hpp"
#include "relay/parcel.hpp"
#include "transport/agents.hpp"

namespace rrun {
namespace {

// With its target, and nothing yet of the work's files.
Job controller_job(const std::string& controller, const std::vector<Job>& jobs) {
  Job job{.command = {"sh", kControllerScript, "control"}, .on = controller, .image = "none", .devices = 0};
  job.boot_timeout = jobs.front().boot_timeout;
  job.hold = jobs.front().hold;
  job.grace = 0s;
  job.cloud.profile = jobs.front().cloud.profile;
  const Backend* backend = backend_for_controller(controller);
  if (backend == nullptr) job.remote_dir = jobs.front().remote_dir;
  for (const Job& work : jobs) {
    if (traits_of(work).is_this_computer)
      throw Error("a controller cannot run a job on this computer",
                  "Name a machine with --on, or leave --controller out.");
    if (traits_of(work).is_queued)
      throw Error(fmt::format("{} needs no controller: its scheduler goes on with the work", traits_of(work).name),
                  "Leave --controller out.");
    if (work.longest_keep() > 0s)
      throw Error("a controller ends with its work, and keeps no machine", "Leave --keep or --controller out.");
    if (without_tokens(work).had_tokens)
      throw Error("the job holds what looks like a token, which a controller would have to store",
                  "Pass it with --secret.");
    if (backend != nullptr && backend != &backend_for(work.on)) {
      throw Error(fmt::format("--controller {} has no key for {}", controller, work.on),
                  fmt::format("Supervise from there: --controller {}", split(work.on, ',').front()));
    }
    if (backend != nullptr) backend->choose_controller(job, work);
  }
  if (embedded_controllers().empty())
    throw Error("this build of rrun has no controller", "Install a build with one (see docs/internals/building.md).");
  return job;
}

bool may_have_controller(LaunchRequest& request, const std::vector<Job>& jobs) try {
  if (!request.job.controller.empty()) controller_job(request.job.controller, jobs);
  return true;
} catch (const Error& error) {
  if (!request.controller_is_default) throw;
  if (!traits_of(request.job).is_this_computer && !traits_of(request.job).is_queued)
    request.warnings.push_back(fmt::format("This run has no controller, because {}", error.what()));
  return false;
}

void carry_inputs(Job& controller, const std::vector<Job>& jobs) {
  for (const Job& job : jobs) {
    for (const Input& input : each_of(job.inputs, parse_input)) {
      if (input.kind == Input::Kind::kLocal)
        add_once(controller.inputs, carried::input_name(input.location) + "=" + input.location);
    }
  }
}

double lowest_price(const std::vector<const LaunchPlan*>& kinds) {
  constexpr double kLeastSpotShare = 0.25;  // of the price on demand, unless it is lower already
  double lowest = kForever.count();
  for (const LaunchPlan* kind : kinds) {
    for (MachinePlan choice : kind->choices) {
      if (kind->run.job.cloud.spot && choice.compute_hourly_usd) {
        const double least = kLeastSpotShare * *choice.compute_hourly_usd;
        choice.spot_limit_usd = std::min(least, choice.spot_usd.value_or(least));
      }
      lowest = std::min(lowest, choice.worst_hourly_usd().value_or(lowest));
    }
  }
  return lowest;
}

// `kinds` are the plans of the work's machines, and `cap` is what may be spent from now on.
ControllerPlan plan_for(RunRecord& root, const std::vector<Job>& jobs, const std::vector<const LaunchPlan*>& kinds,
                        std::optional<double> cap, const Words& notify, const Home& home,
                        const CancelCheck& cancel_check) {
  Job job = controller_job(root.job.controller, jobs);
  job.name = root.job.name;
  job.results = root.job.results;
  job.notify = notify;
  carry_inputs(job, jobs);
  ControllerPlan plan{plan_run(job)};
  RunRecord& run = plan.launch.run;
  run.kind = RunKind::kController;
  run.series_id = root.id;
  run.totals.upload_bytes = resolve_inputs(run.job, home) + root.totals.upload_bytes;
  carry_secrets(plan.launch.payload, jobs, cancel_check);
  if (traits_of(job).is_acquired)
    run.job.limits = {time_for_controller(jobs), traits_of(job).bills ? cap : std::nullopt};
  plan_machine(plan.launch, home, cancel_check);
  plan.launch.payload.variables.merge(backend_for(job.on).secrets_for_controller(plan.launch.machine));
  if (const auto price = plan.launch.machine.plan.worst_hourly_usd(); cap && traits_of(job).bills) {
    run.job.limits.max_cost = root.job.limits.for_controller =
        share_for_controller(*cap, price.value_or(0), lowest_price(kinds), jobs);
    if (root.job.limits.for_controller >= *cap) {
      throw CapTooSmall(fmt::format("--max-cost leaves {}, too little for a controller at {}/h that outlasts the work",
                                    format_usd(*cap), format_usd(price.value_or(0))),
                        "Raise it, or leave --controller out.");
    }
    plan_spending(plan.launch);
  }

  plan.variables = {{carried::kController, run.id}};
  if (!traits_of(job).is_acquired) plan.variables[carried::kHost] = job.on;
  for (const LaunchPlan* kind : kinds) {
    const Backend& backend = backend_for(kind->run.job.on);
    plan.variables.merge(backend.variables_for_controller(kind->machine, &backend == &backend_for(job.on)));
  }
  return plan;
}

std::string description_of(const ControllerPlan& plan) {
  const Job& job = plan.launch.run.job;
  if (!traits_of(job).bills) return join(Words{"Controller: " + job.on} + plan.launch.warnings, ". ");
  const MachinePlan& machine = plan.launch.machine.plan;
  return fmt::format(
      "Controller: {} at {}/h{}; it parks with the results, for {} a day", job.on,
      machine.hourly_usd() ? format_usd(*machine.hourly_usd()) : "unknown",
      job.limits.max_cost ? fmt::format(", with up to {} of the cap", format_usd(*job.limits.max_cost)) : "",
      format_usd(machine.disk_hourly() * 24));
}

void add_worst_bill(std::optional<double>& work, const ControllerPlan& plan) {
  const std::optional<double> more = plan.launch.budget ? plan.launch.budget->worst_cost : 0.0;
  work = work && more ? std::optional(*work + *more) : std::nullopt;
}

}  // namespace

void settle_controller(LaunchRequest& request) {
  if (!may_have_controller(request, {request.job})) request.job.controller.clear();
}

void settle_controller(SeriesRequest& request) {
  if (may_have_controller(request.whole, each_of(request.members, &MemberJob::job))) return;
  request.whole.job.controller.clear();
  for (MemberJob& member : request.members) member.job.controller.clear();
}

std::optional<ControllerPlan> plan_controller(LaunchPlan& work, const Home& home, const CancelCheck& cancel_check) {
  if (work.run.job.controller.empty()) return std::nullopt;
  work.run.job.limits.for_controller = 0;
  ControllerPlan plan = plan_for(work.run, {work.run.job}, {&work}, work.run.job.limits.max_cost, work.payload.notify,
                                 home, cancel_check);
  work.description.push_back(description_of(plan));
  if (!work.budget) return plan;
  plan_spending(work);
  add_worst_bill(work.budget->worst_cost, plan);
  return plan;
}

std::optional<ControllerPlan> plan_controller(SeriesPlan& work, const Home& home, const CancelCheck& cancel_check) {
  if (work.run.job.controller.empty()) return std::nullopt;
  const auto cap = work.run.job.limits.max_cost;
  RunRecord root = work.run;
  for (const auto& source : work.sources) root.totals.upload_bytes += total_size(source.second.manifest());
  ControllerPlan plan =
      plan_for(root, each_of(work.members, &Member::job), each_of(work.machines, [](auto& kind) { return &kind; }), cap,
               work.payload.notify, home, cancel_check);
  work.run.job.limits = root.job.limits;
  work.description.push_back(description_of(plan));
  add_worst_bill(work.worst_cost, plan);
  if (cap) work.worst_cost = std::min(*cap, work.worst_cost.value_or(*cap));
  return plan;
}

ControllerPlan plan_controller_again(Ledger& ledger, RunRecord& series, const std::vector<Job>& jobs,
                                     const Words& notify, const CancelCheck& cancel_check) {
  std::optional<double> left = series.job.limits.max_cost;
  for (const std::string& id : left ? ledger.ids_in_series(series.id) : Words())
    left = std::max(*left - ledger.machine(id).bill.total(now()).value_or(0), 0.0);
  std::map<std::string, LaunchPlan> kinds;
  std::vector<const LaunchPlan*> planned;
  for (const Job& job : jobs) {
    if (kinds.contains(reuse_key_of(job))) continue;
    LaunchPlan& kind = kinds[reuse_key_of(job)] = plan_run(job);
    plan_machine(kind, ledger.home(), cancel_check);
    planned.push_back(&kind);
  }
  return plan_for(series, jobs, planned, left, notify, ledger.home(), cancel_check);
}

}  // namespace rrun
