#include "control/requests.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/bell.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "control/supervisor_process.hpp"
#include "job/budget.hpp"
#include "job/values.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

constexpr double kNoCap = kForever.count();

double raised(const std::string& text, double present, const std::function<double(const std::string&)>& parse,
              const std::string& flag, const std::string& present_text) {
  if (text.empty()) return present;
  const double wanted = text.starts_with('+') ? present + parse(text.substr(1)) : parse(text);
  if (wanted < present) {
    throw Error(fmt::format("{} {} is below the present {}, and extend only raises limits", flag, text, present_text),
                fmt::format("Give the new total, or add to it: {} +{}", flag, text));
  }
  return wanted;
}

void extend(RunRecord& run, MachineRecord machine, const Extension& extension) {
  require_known_limits(run);
  if (has_limit_of_queue(run.job) && !extension.max_time.empty()) run.job.limits.max_time = run.queue.time_limit;
  raise_limits(run.job.limits, extension);
  if (has_limit_of_queue(run.job) && !extension.max_time.empty())
    throw Error(fmt::format("on {} a run cannot be extended without end", traits_of(run.job).name),
                "Give the total, such as --max-time 7d, which runs as a chain of jobs.");
  if (extension.disk.empty()) return;

  if (!traits_of(run.job).can_park)
    throw Error(fmt::format("--disk is for {}, and the run is on {}", list_acquiring(&Traits::name), run.job.on),
                "Leave it out.");
  MachinePlan& plan = machine.plan;
  plan.disk_gib = static_cast<int>(
      raised(extension.disk, plan.disk_gib, parse_gibibytes, "--disk", fmt::format("{}G", plan.disk_gib)));
  const Budget budget = budget_of(run, machine);
  if ((machine.instance.launch_asked_at ? machine.budget_from : now()) + budget.stop_by < now() + 1min &&
      budget.capped) {
    throw Error("with a larger disk, --max-cost would stop the job at once", "Raise --max-cost in the same command.");
  }
  run.requests.extend_disk_gib = plan.disk_gib;
}

}  // namespace

bool has_limit_of_queue(const Job& job) { return traits_of(job).is_queued && !is_finite(job.limits.max_time); }

void require_known_limits(const RunRecord& run) {
  if (run.is_launched_here() || run.life.stage >= Stage::kRunning) return;
  throw Error(fmt::format("run {} is still starting, and this computer does not know its limits yet", run.root_id()),
              "Extend it once it runs.");
}

void raise_limits(Limits& limits, const Extension& extension) {
  limits.max_time = Seconds(raised(
      extension.max_time, limits.max_time.count(), [](auto& text) { return checked::limit(text).count(); },
      "--max-time", is_finite(limits.max_time) ? format_duration(limits.max_time) : "lack of a limit"));
  const double cap = raised(
      extension.max_cost, limits.max_cost.value_or(kNoCap),
      [](auto& text) { return text == "none" ? kNoCap : parse_usd(text); }, "--max-cost",
      limits.max_cost ? format_usd(*limits.max_cost) : "lack of a cap");
  limits.max_cost = cap < kNoCap ? std::optional(cap) : std::nullopt;
  limits.for_controller = std::max(limits.for_controller, extension.for_controller);
}

void request_cancel(const Home& home, const Words& run_ids) {
  for (const std::string& id : run_ids) {
    make_private_folder(home.run(id).root);
    open_file(home.run(id).cancel_request(), O_WRONLY | O_CREAT);
    ring_bells(home.run(id).root);
  }
}

void ask_for(Ledger& ledger, const std::string& run_id) try {
  const RunRecord named = ledger.run(run_id);
  const std::string& payer = named.is_guest() && !named.controller.is_there ? named.holder.id : named.supervised_id();
  for (const RunRecord& run : named.is_series() ? ledger.unsettled_in_series(run_id) : ledger.nodes(payer)) {
    if (has_own_machine(run) && run.life.stage < Stage::kCollected)
      ledger.update_run(run.id, [](RunRecord& changed) { changed.requests.asked_for_at = now(); });
  }
} catch (const Error&) {
  // On a full disk the command can still cancel, and follow.
}

int request_fetch(Ledger& ledger, const Words& run_ids) {
  const int request = ledger.run(run_ids.front()).requests.fetch.asked + 1;
  for (const std::string& id : run_ids)
    ledger.update_run(
        id, [&](RunRecord& run) { run.requests.fetch.asked = std::max(run.requests.fetch.asked + 1, request); });
  return ledger.run(run_ids.front()).requests.fetch.asked;
}

int request_extension(Ledger& ledger, const Words& run_ids, const Extension& extension) {
  const auto is_over = [&](const std::string& id) {
    const Lifecycle life = ledger.run(id).life;
    return life.stage > Stage::kRunning || life.parked;
  };
  if (std::ranges::all_of(run_ids, is_over))
    throw Error(fmt::format("run {} cannot be extended, because its job is over", run_ids.front()), "Launch it again.");
  for (const std::string& id : run_ids) {
    ledger.update_run(id, [&](RunRecord& run) {
      if (!run.requests.extend.is_pending()) run.requests.limits_before_extend = run.job.limits;
      if (!is_over(id)) extend(run, ledger.machine(run.machine_id), extension);
      ++run.requests.extend.asked;
      ++run.sharing.revision;
    });
  }
  return ledger.run(run_ids.front()).requests.extend.asked;
}

void answer_extension(RunRecord& run, int asked, const Problem& problem) {
  run.requests.extend.answered = problem ? run.requests.extend.asked : asked;  // later ones were built on this one
  run.requests.extend.problem = problem;
  if (problem) run.job.limits = run.requests.limits_before_extend;
  if (!run.requests.extend.is_pending()) run.requests.extend_disk_gib.reset();
}

int request_resume(Ledger& ledger, const std::string& run_id, const std::function<void(RunRecord&)>& change) {
  const auto ask = [&](RunRecord& run) {
    change(run);
    ++run.requests.resume.asked;
    run.requests.asked_for_at = now();
  };
  return ledger.update_run(run_id, ask).requests.resume.asked;
}

int request_parking(Ledger& ledger, const std::string& run_id) {
  return ledger.update_run(run_id, [](RunRecord& run) { ++run.requests.park.asked; }).requests.park.asked;
}

void discard(Ledger& ledger, const std::string& run_id) {
  const RunRecord run = ledger.run(run_id);
  if (run.life.stage == Stage::kReleased) {
    ledger.update_machine(run.machine_id, [](MachineRecord& machine) {
      if (machine.is_idle()) machine.keep.idle_until = now();
    });
  }
  if (run.life.stage == Stage::kCollected)
    ledger.update_run(run_id, [](RunRecord& changed) { changed.job.keep = changed.job.keep_on_failure = 0s; });
  // Or the series would launch another machine in its place.
  if (!run.series_id.empty() && !run.is_guest()) request_cancel(ledger.home(), {run.series_id});
  if (run.life.stage >= Stage::kCollected) return;
  if (run.is_series()) return request_cancel(ledger.home(), {run_id});
  ledger.record(run_id, {.kind = LifecycleEvent::Kind::kDiscarded,
                         .error = {"`rrun down` ended the machine before results were collected"}});
  supervisor_runner->kill(ledger.home().run(run_id));
}

}  // namespace rrun
