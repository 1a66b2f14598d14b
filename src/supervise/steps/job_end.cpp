#include "supervise/steps/job_end.hpp"

#include <csignal>

#include "base/units.hpp"
#include "control/requests.hpp"
#include "supervise/session/holder.hpp"
#include "supervise/session/policy.hpp"
#include "supervise/steps/explanation.hpp"
#include "transfer/copy_results.hpp"

namespace rrun {
namespace {

void save_files(Session& session, Connection& connection) {
  session.events().begin("collect", "Saving the job's files");
  const Copied copied = connection.with_link([&](AgentLink& link) {
    return copy_results(link, session.run(), session.files(), [&](std::uint64_t done, std::uint64_t total) {
      session.events().progress(done, total, "bytes");
    });
  });
  for (const std::string& warning : copied.warnings) session.events().warn(warning);
  session.events().end("Saved " + count_of(count_files(copied.listing.entries), "file"));
  session.update([&](RunRecord& run) { run.totals.downloaded_bytes += copied.downloaded_bytes; });
}

[[noreturn]] void leave_relaunch_to_launcher(Session& session, Connection& connection) {
  if (session.run().may_collect() && session.run().kind == RunKind::kJob) save_files(session, connection);
  throw Interrupted{
      Interrupted::Reason::kMachineLost,
      {fmt::format("{} has taken the machine back, and only the computer that launched the run relaunches it",
                   session.traits().cloud),
       "Once it has, this command finds the new instance."},
      Outcome::kElsewhere};
}

// Takes back the limits that the machine never got.
void refuse_extension(RunRecord& run) {
  if (run.requests.extend.is_pending()) answer_extension(run, run.requests.extend.asked, {kTooLateToExtend});
}

Absence explain_stop(Session& session, const wire::JobStatus& job) {
  const bool is_cut_off = job.ending == wire::Ending::kReclaimed || job.ending == wire::Ending::kInterrupted;
  return is_cut_off && job.phase == wire::Phase::kEnded ? session.machine().explain_stop() : Absence();
}

// The agent knows only that its machine has stopped.
wire::Report with_cause(wire::Report report, const Absence& stop) {
  using enum wire::Ending;
  wire::JobStatus& job = report.job;
  if (stop.ran_out_of_memory) {
    job = {job.phase, kExited, 128 + SIGKILL, "", job.started_at, job.ended_at};
    job.ran_out_of_memory = true;
  } else if (stop.why) {
    job.ending = stop.outcome == Outcome::kLimit       ? kTimeLimit
                 : stop.outcome == Outcome::kCancelled ? kCancelled
                 : stop.outcome == Outcome::kFailed    ? kCouldNotRun
                                                       : kInterrupted;
    job.detail = "the " + stop.why.message;
    job.cure = stop.why.cure;
  }
  return report;
}

}  // namespace

void record_end_of_job(Session& session, const wire::Report& report) {
  const wire::JobStatus& job = report.job;
  const bool is_told_anyway = job.ending == wire::Ending::kCouldNotRun || job.ending == wire::Ending::kInterrupted ||
                              job.ending == wire::Ending::kOtherNode;
  if (!is_told_anyway && job.cure.empty() && !job.detail.empty()) session.events().warn(job.detail);
  RunRecord ended = session.run();
  // By another computer, which means all of the series.
  if (job.ending == wire::Ending::kCancelled && job.why_behind.empty() && !session.cancel_requested() &&
      !ended.series_id.empty() && has_own_machine(ended) && ended.is_launched_here() &&
      ended.kind != RunKind::kController)
    request_cancel(session.ledger().home(), {ended.series_id});
  refuse_extension(ended);
  LifecycleEvent end = end_of_job(report, ended, session.cancel_requested());
  if (job.ending == wire::Ending::kCostLimit && session.is_cut_short())
    end.error = {"the job was stopped because its reservation ends"};
  const bool has_failed = end.outcome == Outcome::kFailed;
  const JobFailure failure = has_failed ? explain_failure(ended, report, session.ledger().home()) : JobFailure();
  session.update([&](RunRecord& run) {
    refuse_extension(run);
    run.life = after(run.life, end);
    if (!job.why_behind.empty()) run.life.why_behind = job.why_behind;
    run.is_end_notified = report.has_notified_of_end;
    run.node.stopped_by_other_node = job.ending == wire::Ending::kOtherNode;
    if (run.life.outcome == Outcome::kFailed) run.failure = failure;
    run.totals.downloaded_bytes += report.stdout_size + report.stderr_size;
  });
}

void conclude_job(Session& session, Connection& connection, const wire::Report& report) {
  const Absence stop = explain_stop(session, report.job);
  const bool is_taken =
      report.job.ending == wire::Ending::kReclaimed && (!stop.why || session.machine().was_taken_away());
  if (is_taken && session.run().sharing.standing == Standing::kVisitor &&
      session.job().retries >= session.run().attempt.number)
    leave_relaunch_to_launcher(session, connection);
  if (!is_taken || !session.has_retries())
    return record_end_of_job(session, session.cancel_requested() ? report : with_cause(report, stop));
  const Instant stopped_at = now() - (report.clock - report.job.ended_at);
  if (holds_for_a_series(session.run())) {
    try {
      wait_for_guests(session, connection);
    } catch (const Stalled&) {
      // The instance is going anyway, and the other trials need the next.
    }
  } else {
    save_files(session, connection);
  }
  session.update([&](RunRecord& run) {
    run.attempt.machine_was_taken = true;
    run.attempt.stopped_at = stopped_at;
  });
  throw Interrupted{
      Interrupted::Reason::kMachineLost,
      {stop.why ? stop.why.message
                : fmt::format("{} was taken back by {}", session.traits().spot_word(), session.traits().cloud)}};
}

}  // namespace rrun
