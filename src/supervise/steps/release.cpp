#include "supervise/steps/release.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "control/kept_machines.hpp"
#include "control/source_cache.hpp"
#include "control/visiting.hpp"
#include "relay/homecoming.hpp"
#include "supervise/session/shared_records.hpp"
#include "supervise/steps/dev.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

// The supervisor ends a kept machine. Its guard does so this much later, if there is no supervisor.
constexpr Seconds kGuardsDelay = 5s;

bool keep_machine(Session& session, Connection& connection) try {
  const MachineRecord machine = session.machine_record();
  if (time_to_keep(session.run()) == 0s || machine.keep.reuse_key.empty() || machine.instance.started_for_collection)
    return false;
  if (has_own_machine(session.run()) && !machine.instance.is_running()) return false;
  const Seconds span = std::min(time_to_keep(session.run()), session.terms().power_off_within - kGuardsDelay);
  if (span <= 0s) return false;
  session.machine().park_on_power_off(false);
  connection.tell_once(wire::Idle{span + kGuardsDelay});
  const Instant idle_until = now() + span;
  Snapshot::pass_on(session.files().snapshot(), kept_snapshot(session.ledger().home(), machine));
  session.events().note(fmt::format("Keeping the {} for {}; `rrun down {}` ends it",
                                    session.traits().is_queued ? "job's folder" : "machine", format_duration(span),
                                    session.run().id));
  session.ledger().atomically([&] {
    session.machine().amend_bill([&](Bill& bill) { bill.power_off_by = idle_until + kGuardsDelay; });
    session.ledger().update_machine(machine.id, [&](MachineRecord& kept) { kept.keep.idle_until = idle_until; });
    session.record({LifecycleEvent::Kind::kReleased});
  });
  connection.close();
  return true;
} catch (const Error& error) {
  session.events().warn(fmt::format("The machine cannot be kept: {}", error.what()));
  return false;
}

// False if another run has taken it.
bool wait_while_on_offer(Session& session) {
  const Bell bell(session.files().root);
  for (Vigil vigil; is_waiting_for_a_run(session.machine_record());) vigil.rest();
  const MachineRecord machine = session.ledger().update_machine(session.run().machine_id, [](MachineRecord& kept) {
    if (kept.keep.successor_id.empty()) kept.keep.idle_until.reset();
  });
  return machine.keep.successor_id.empty();
}

// `meanwhile` is called once the request is on its way.
void remove_from_host(Session& session, Connection& connection, const std::function<void()>& meanwhile = {}) {
  if (!session.machine_record().has_remote_folder) return;
  const RunRecord& run = session.run();
  // A sweep's instance that has parked is started only to collect from it, and then goes with all its folders.
  const Lifecycle host = run.is_guest() ? session.ledger().run(run.holder.id).life : Lifecycle();
  const bool host_is_gone = host.parked || host.stage >= Stage::kCollected;
  if (!host_is_gone)
    connection.tell_once(wire::Remove{run.reuse.workspace == run.series_id ? "" : run.reuse.workspace}, meanwhile);
  connection.close();
  session.set_has_remote_folder(false);
}

// Its machine may be gone, or in use, and either way is not this computer's to end.
bool is_left_to_others(const RunRecord& run) {
  return run.sharing.standing == Standing::kVisitor && is_known_only_elsewhere(run.life.outcome);
}

// Without it the launcher may take the run for lost, but a machine that goes on billing would be worse.
void say_who_has_collected(Session& session) try {
  session.machine().leave_note(fmt::format("the run was collected by {} on {}",
                                           host_of_computer(session.run().sharing.computer), to_iso8601(now())));
} catch (const Error& error) {
  if (error.may_pass()) throw;
}

void end_machine(Session& session, Connection& connection) {
  const RunRecord& run = session.run();
  const MachineState instance = session.machine_record().instance;
  if (is_left_to_others(run))
    return session.machine().amend_bill([](Bill& bill) { bill.find_off(std::nullopt, true); });
  if (!instance.launch_asked_at) return session.machine().release();  // the lead may have launched one for this node
  session.events().begin("release", session.traits().is_container ? "Deleting the pod" : "Terminating the instance");
  if (run.sharing.standing == Standing::kVisitor && !run.life.results_lost && run.life.started_at &&
      !instance.is_ended())
    say_who_has_collected(session);
  session.machine().release();
  connection.close();
  const std::string id = session.machine_record().instance.id;
  session.events().end(id.empty() ? "No instance was launched" : "Terminated " + id);
}

void clean_up_machine(Session& session, Connection& connection) {
  const bool may_be_kept = !session.machine_record().keep.reuse_key.empty();
  if (may_be_kept && !wait_while_on_offer(session)) return;
  if (may_be_kept && is_in_charge(session.run(), session.machine_record()) &&
      session.machine().observe() != Presence::kGone)
    session.machine().release();
  remove_from_host(session, connection);
  session.machine().clean_up();
}

}  // namespace

void release_machine(Session& session, Connection& connection) {
  const bool is_kept = keep_machine(session, connection);
  if (is_kept || !source_cache::wants_snapshot(session.ledger().home(), session.run()))
    remove_tree(session.files().snapshot());
  if (is_kept) return;
  if (session.run().kind == RunKind::kDev) write_ssh_config(session.ledger());
  end_machine(session, connection);
  // The folder costs nothing, so the user need not wait until it is gone. The next run of a series may need its place.
  const bool is_awaited = !session.run().series_id.empty() || session.traits().is_queued;
  try {
    remove_from_host(session, connection, [&] {
      if (!is_awaited) session.record({LifecycleEvent::Kind::kReleased});
    });
  } catch (const Error&) {
    // Clean-up tries again.
  }
  if (session.stage() == Stage::kReleased) return;
  if (session.run().kind == RunKind::kController) relay::bring_home(session.ledger(), session.run(), {});
  session.record({LifecycleEvent::Kind::kReleased});
}

void clean_up(Session& session, Connection& connection) {
  Ledger& ledger = session.ledger();
  const RunRecord run = session.run();
  if (path_exists(session.files().snapshot())) source_cache::keep_snapshot(ledger.home(), run);
  remove_tree(session.files().snapshot());
  if (run.series_id.empty()) share_final_record(ledger, run.visible_id());
  if (!is_left_to_others(run) && run.controller.life.stage != Stage::kSettled) clean_up_machine(session, connection);
  if (is_left_to_others(run) && ledger.whole_run(run.visible_id()).life.stage >= Stage::kReleased)
    remove_tree(ledger.home().machine(session.machine_record().shared_id()));
  if (run.id == run.root_id() && !run.controller.id.empty())
    Follower(ledger, {run.controller.id}).follow_to_the_very_end({});
  session.record({LifecycleEvent::Kind::kCleanedUp});
}

}  // namespace rrun
