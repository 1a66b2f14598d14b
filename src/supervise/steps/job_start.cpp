#include "supervise/steps/job_start.hpp"

#include "base/files.hpp"
#include "control/source_cache.hpp"
#include "supervise/steps/queueing.hpp"

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

bool may_yet_be_started_by_other(Session& session) {
  const RunRecord& run = session.run();
  const Records payer = session.ledger().records(run.is_guest() ? run.holder.id : run.id);
  return run.sharing.standing == Standing::kVisitor && payer.run.life.stage <= Stage::kRunning &&
         !payer.machine.instance.started_for_collection;
}

}  // namespace

void record_start(Session& session, const wire::Report& report) {
  const bool has_worked_before =
      session.run().kind == RunKind::kDev && session.run().attempt.number > 1;  // on this disk
  if (report.job.phase == wire::Phase::kWaiting && !has_worked_before) return session.record({kStartMissed});
  if (session.traits().is_queued) {
    record_submission(session, report);
    if (session.run().reuse.workspace.empty()) remove_tree(session.files().snapshot());
    return;
  }
  const bool failed = report.job.ending == wire::Ending::kCouldNotRun;
  if (!failed && (session.run().kind != RunKind::kController || report.job.phase == wire::Phase::kRunning)) {
    const std::string limit = is_finite(report.time_left) && report.job.phase == wire::Phase::kRunning
                                  ? fmt::format(" (to be stopped at {})", to_local_time(now() + report.time_left))
                                  : "";
    session.events().begin("run", session.run().kind == RunKind::kController
                                      ? "At work; this computer is no longer needed"
                                      : fmt::format("Running {}{}", printable(describe_command(session.job())), limit));
  }
  const LifecycleEvent started{.kind = kJobStarted, .at = now() - (report.clock - report.job.started_at)};
  session.update([&](RunRecord& run) {
    if (!run.life.started_at) run.startup = session.events().time_by_phase();
    run.attempt.start_failed = failed;
    run.attempt.started_at = started.at;
    run.life = after(run.life, started);
  });
  if (session.job().retries == 0 && session.run().reuse.workspace.empty() &&
      !source_cache::wants_snapshot(session.ledger().home(), session.run()))
    remove_tree(session.files().snapshot());
}

void confirm_start(Session& session, Connection& connection) {
  for (Instant tell_at = now() + 10s; session.stage() == Stage::kStarting;) {
    const wire::Report report = connection.greet();
    if (!session.run().is_launched_here() &&
        session.traits().is_acquired)  // they may have come since the link was made
      connection.with_link([&](AgentLink& link) { session.read_papers(link, report.revision); });
    if (report.job.phase != wire::Phase::kWaiting || !may_yet_be_started_by_other(session))
      return record_start(session, report);
    if (session.cancel_requested() && !report.is_absent) connection.ask<wire::Done>(wire::Stop{});
    if (now() > tell_at) {
      tell_at = kNever;
      session.events().warn(fmt::format(
          "The job has not started, and waits for the computer that launched it.\nWithout that, the instance ends "
          "itself at its boot timeout. To end it now: rrun down {}",
          session.run().root_id()));
    }
    if (report.is_absent) connection.close();  // a new link also finds out if the machine has passed to another run
    pause(1s);
  }
}

}  // namespace rrun
