#include "supervise/steps/failed_start.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "job/budget.hpp"

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

LifecycleEvent holder_has_ended(Session& session) {
  const Lifecycle holder = session.ledger().run(session.run().holder.id).life;
  if (!session.run().life.started_at || !holder.error)
    return {kAborted, Outcome::kLost, {"the sweep's instance ended before the trial could start"}};
  return {kAborted, holder.outcome == Outcome::kLimit ? Outcome::kLimit : Outcome::kLost, holder.error};
}

LifecycleEvent out_of_time(Session& session) {
  const Budget budget = budget_of(session.run(), session.machine_record());
  if (budget.start_by == budget.stop_by && budget.is_cut_short)
    return {kAborted, Outcome::kLimit, {"the reservation came to its end before the job could start"}};
  if (budget.start_by == budget.stop_by)
    return {kAborted, Outcome::kLimit, {"--max-cost was reached before the job could start", "Raise it."}};
  const std::string why = fmt::format("the job had not started {} after the launch", format_duration(budget.start_by));
  return {kAborted, Outcome::kFailed, {why, "If the upload or the pull is just slow, allow more with --boot-timeout."}};
}

}  // namespace

void give_up_instance(Session& session) {
  session.forget_deadline();
  session.machine().start_over();
  session.ledger().update_machine(session.run().machine_id,
                                  [](MachineRecord& fresh) { fresh.keep.previous_run_id.clear(); });
  session.forget_absence();
}

bool may_start_over(Session& session) {
  return session.was_away() && session.stage() == Stage::kPreparing && session.job().nodes == 1 &&
         session.machine_record().instance.launch_asked_at && path_exists(session.files().snapshot());
}

bool may_replace_taken_machine(Session& session) {
  const MachineState instance = session.machine_record().instance;
  return session.stage() == Stage::kPreparing && session.has_retries() && path_exists(session.files().snapshot()) &&
         (instance.is_ended() || instance.is_parked() || instance.started_for_collection) &&
         session.machine().was_taken_away() && !session.machine().is_forgotten();
}

void start_over(Session& session, Connection& connection) {
  session.events().note(fmt::format("The {} could not wait for this computer to come back; launching another",
                                    session.traits().machine_word()));
  connection.close();
  give_up_instance(session);
}

void end_startup(Session& session, Connection& connection, Interrupted::Reason reason) {
  using enum Interrupted::Reason;
  if (reason == kOutOfTime && may_start_over(session)) return start_over(session, connection);
  const LifecycleEvent end = reason == kOutOfTime     ? out_of_time(session)
                             : reason == kHolderEnded ? holder_has_ended(session)
                             : reason == kOtherNodeGaveUp
                                 ? LifecycleEvent{kAborted, Outcome::kLost, {"another node could not start"}}
                                 : LifecycleEvent{kAborted, Outcome::kCancelled};
  session.update([&](RunRecord& run) {
    if (reason == kOtherNodeGaveUp) run.node.stopped_by_other_node = true;
    if (reason == kHolderEnded) run.attempt.may_be_repeated = !run.life.started_at;
    run.life = after(run.life, end);
  });
}

}  // namespace rrun
