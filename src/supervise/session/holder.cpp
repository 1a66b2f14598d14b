#include "supervise/session/holder.hpp"

#include <map>
#include <set>

#include "control/follower.hpp"

namespace rrun {

void wait_for_holder(Session& session) {
  Follower follower(session.ledger(), {session.run().holder_id});
  const int wanted = session.run().holder_attempt;
  const RunRecord holder = follower.follow_until(
      [wanted](const RunRecord& seen) {
        return seen.life.stage > Stage::kRunning || (seen.life.stage == Stage::kRunning && seen.attempts >= wanted);
      },
      session.checkpoint());
  if (holder.attempts != wanted) session.update([&](RunRecord& run) { run.holder_attempt = holder.attempts; });
  require_working_holder(session);
}

void require_working_holder(Session& session) {
  const RunRecord holder = session.ledger().run(session.run().holder_id);
  const bool is_working = holder.life.stage == Stage::kRunning && !holder.life.parked && !holder.machine_was_taken;
  if (!is_working || session.ledger().machine(holder.machine_id).instance.restarted) throw HolderEnded();
}

void wait_for_guests(Session& session, Connection& connection) {
  const RunRecord holder = session.run();
  std::map<std::string, Follower> followers;
  std::set<std::string> stalled;
  Problem trouble;
  for (bool is_needed = !holder.series_id.empty(); is_needed;) {
    is_needed = false;
    for (const RunRecord& guest : session.ledger().unsettled_in_series(holder.series_id)) {
      if (guest.holder_id != holder.id || guest.holder_attempt > holder.attempts ||
          guest.life.stage >= Stage::kReleased)
        continue;
      if (stalled.contains(guest.id)) continue;
      is_needed = true;
      try {
        followers.try_emplace(guest.id, session.ledger(), Words{guest.id}).first->second.keep_going();
      } catch (const Stalled& error) {
        stalled.insert(guest.id);
        trouble = {error.what(), error.cure()};
      }
    }
    if (!is_needed) break;
    connection.greet();
    pause(200ms);
  }
  if (trouble) throw Stalled(trouble.message, trouble.cure);
}

}  // namespace rrun
