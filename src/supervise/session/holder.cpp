#include "supervise/session/holder.hpp"

#include <map>
#include <set>

#include "control/follower.hpp"
#include "control/visiting.hpp"

namespace rrun {

void wait_for_holder(Session& session) {
  Follower follower(session.ledger(), {session.run().holder.id});
  const int wanted = session.run().holder.attempt;
  const RunRecord holder = follower.follow_until(
      [wanted](const RunRecord& seen) {
        return seen.life.stage > Stage::kRunning ||
               (seen.life.stage == Stage::kRunning && seen.attempt.number >= wanted);
      },
      session.cancel_check());
  if (holder.attempt.number != wanted)
    session.update([&](RunRecord& run) { run.holder.attempt = holder.attempt.number; });
  require_working_holder(session);
}

void require_working_holder(Session& session) {
  const RunRecord holder = session.ledger().run(session.run().holder.id);
  const bool is_working =
      holder.life.stage == Stage::kRunning && !holder.life.parked && !holder.attempt.machine_was_taken;
  if (!is_working || session.ledger().machine(holder.machine_id).instance.started_for_collection)
    throw Interrupted{Interrupted::Reason::kHolderEnded};
}

void wait_for_guests(Session& session, Connection& connection) {
  if (!session.run().is_launched_here()) {
    connection.with_link([&](AgentLink& link) { session.read_papers(link, session.run().sharing.revision); });
    want_results(session.ledger(), session.run());
  }
  const RunRecord holder = session.run();
  std::map<std::string, Follower> followers;
  std::set<std::string> stalled;
  Problem stall_reason;
  for (bool is_needed = !holder.series_id.empty(); is_needed;) {
    is_needed = false;
    for (const RunRecord& guest : session.ledger().unsettled_in_series(holder.series_id)) {
      if (guest.holder.id != holder.id || guest.holder.attempt > holder.attempt.number ||
          guest.life.stage >= Stage::kReleased || stalled.contains(guest.id))
        continue;
      is_needed = true;
      try {
        followers.try_emplace(guest.id, session.ledger(), Words{guest.id}).first->second.keep_going();
      } catch (const Stalled& error) {
        stalled.insert(guest.id);
        stall_reason = {error.what(), error.cure()};
      }
    }
    if (!is_needed) break;
    connection.greet();
    pause(200ms);
  }
  if (stall_reason) throw Stalled(stall_reason.message, stall_reason.cure);
}

}  // namespace rrun
