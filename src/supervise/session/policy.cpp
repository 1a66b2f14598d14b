#include "supervise/session/policy.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "target/registry.hpp"

namespace rrun {

Step next_step(Stage stage, SupervisorMode mode, bool is_relaunch) {
  const bool attend = mode == SupervisorMode::kFull;
  switch (stage) {
    case Stage::kPreparing: return attend ? Step::kStart : is_relaunch ? Step::kLookOnly : Step::kAbandon;
    case Stage::kStarting: return attend ? Step::kConfirmStart : Step::kLookOnly;
    case Stage::kRunning: return attend ? Step::kWatch : Step::kLookOnly;
    case Stage::kEnded: return attend ? Step::kCollect : Step::kLookOnly;
    case Stage::kCollected: return Step::kRelease;
    case Stage::kReleased: return Step::kCleanUp;
    case Stage::kSettled: break;
  }
  return Step::kNothing;
}

LifecycleEvent end_of_job(const wire::Report& report, const RunRecord& run, bool cancel_requested) {
  const wire::JobStatus& job = report.job;
  const Limits& limits = run.job.limits;
  const auto ended = [&](Outcome outcome, Problem error = {}, std::optional<int> exit_code = {}) {
    return LifecycleEvent{LifecycleEvent::Kind::kJobEnded, outcome, std::move(error), exit_code,
                          now() - (report.clock - job.ended_at)};
  };
  if (job.phase != wire::Phase::kEnded) {
    const Problem why{"the run's folder is gone from the machine", "Check what deleted it."};
    return {LifecycleEvent::Kind::kJobEnded, Outcome::kLost, why};
  }
  if (!job.cure.empty()) {
    using enum wire::Ending;
    const Outcome outcome = job.ending == kTimeLimit     ? Outcome::kLimit
                            : job.ending == kCancelled   ? Outcome::kCancelled
                            : job.ending == kCouldNotRun ? Outcome::kFailed
                                                         : Outcome::kLost;
    return ended(outcome, {job.detail, job.cure});
  }
  switch (job.ending) {
    case wire::Ending::kExited:
      return ended(job.exit_code == 0 ? Outcome::kSucceeded : Outcome::kFailed, {}, job.exit_code);
    case wire::Ending::kCancelled: return ended(Outcome::kCancelled);
    case wire::Ending::kTimeLimit:
      return ended(Outcome::kLimit, {"the job was stopped by --max-time" +
                                     (is_finite(limits.max_time) ? " " + format_duration(limits.max_time) : "")});
    case wire::Ending::kCostLimit:
      return ended(Outcome::kLimit, {"the job was stopped to stay within --max-cost" +
                                     (limits.max_cost ? " " + format_usd(*limits.max_cost) : "")});
    case wire::Ending::kCouldNotRun:
      return ended(Outcome::kFailed,
                   {"the job could not start: " + job.detail, "Check --image, --docker-arg and --setup."});
    case wire::Ending::kOtherNode:
      return ended(Outcome::kLost, {"the job was stopped because " + job.detail,
                                    "Check that the nodes can reach each other on all TCP ports."});
    case wire::Ending::kIdle:
      return ended(Outcome::kLimit, {"the job was stopped by --idle-timeout: its devices were idle for " +
                                     format_duration(run.job.idle_timeout)});
    case wire::Ending::kReclaimed:
      if (cancel_requested) break;
      return ended(Outcome::kLost, {fmt::format("{} took the {} back, and no relaunch is left",
                                                traits_of(run.job).cloud, traits_of(run.job).spot_word()),
                                    "What the job had written is kept. --retries allows more."});
    case wire::Ending::kInterrupted: break;
  }
  if (cancel_requested) return ended(Outcome::kCancelled);
  return ended(Outcome::kLost,
               {"the job was interrupted: " + job.detail, "It is not restarted; what it had written is kept."});
}

// A job that has failed by itself is not tried again. One that has succeeded is, if its results did not get here.
bool may_relaunch(const RunRecord& run, bool cancel_requested) {
  const bool is_unfinished =
      run.life.stage < Stage::kEnded || (run.life.stage == Stage::kEnded && run.life.outcome == Outcome::kSucceeded);
  return is_unfinished && !cancel_requested && run.is_launched_here() && run.attempt.number <= run.job.retries;
}

bool never_came_up(const RunRecord& run, const wire::Report& report) {
  const wire::JobStatus& job = report.job;
  if (run.attempt.number > 1 || (report.is_set_up && !run.job.jupyter)) return false;
  return job.ending == wire::Ending::kCouldNotRun ? !report.is_set_up
                                                  : job.ending == wire::Ending::kExited && job.exit_code < 128;
}

bool was_asked_for_since_power_off(const RunRecord& run, const MachineRecord& machine) {
  const Charge* compute = machine.bill.last_compute();
  return run.requests.asked_for_at > (compute == nullptr ? Instant() : compute->to.value_or(kNever));
}

Seconds time_to_keep(const RunRecord& run) {
  const Lifecycle& life = run.life;
  if (!life.started_at || life.results_lost || life.outcome == Outcome::kLost) return 0s;
  return life.outcome == Outcome::kFailed ? run.job.longest_keep() : run.job.keep;
}

bool limit_is_near(const wire::Report& report) {
  return wire::is_near_limit(report.clock - report.job.started_at, report.time_left);
}

bool disk_is_nearly_full(const wire::Report& report) {
  return report.disk_free < std::min(report.disk_size / 10, 20 * kGiB);
}

bool is_too_slow(const Transfer& transfer, Seconds until_power_off) {
  if (transfer.elapsed < 5s || transfer.bytes_done == 0) return false;
  const Seconds needed =
      transfer.elapsed * (static_cast<double>(transfer.bytes_left) / static_cast<double>(transfer.bytes_done));
  return needed > std::min<Seconds>(10min, until_power_off);
}

}  // namespace rrun
