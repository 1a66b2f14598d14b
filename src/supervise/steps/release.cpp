#include "supervise/steps/release.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "supervise/steps/dev.hpp"
#include "control/kept_machines.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

// The supervisor ends a kept machine. Its guard does so this much later, if there is no supervisor.
constexpr Seconds kGuardsDelay = 5s;

bool keep_machine(Session& session, Connection& connection) try {
  const MachineRecord machine = session.machine();
  if (time_to_keep(session.run()) == 0s || machine.fit.empty() || machine.instance.restarted) return false;
  if (session.provider().is_rented() && machine.instance.state != "running") return false;
  const Seconds span = std::min(time_to_keep(session.run()), session.terms().power_off_within - kGuardsDelay);
  if (span <= 0s) return false;
  session.provider().drop_protection();
  connection.tell_once(wire::Idle{span + kGuardsDelay});
  const Instant idle_until = now() + span;
  Snapshot::pass_on(session.files().snapshot(), kept_snapshot(session.ledger().home(), machine));
  session.events().note(
      fmt::format("Keeping the machine for {}; `rrun down {}` ends it", format_duration(span), session.run().id));
  session.ledger().atomically([&] {
    session.provider().amend_bill([&](Bill& bill) { bill.power_off_by = idle_until + kGuardsDelay; });
    session.ledger().update_machine(machine.id, [&](MachineRecord& kept) { kept.idle_until = idle_until; });
    session.record({Fact::Kind::kReleased});
  });
  connection.close();
  return true;
} catch (const Error& error) {
  session.events().warn(fmt::format("The machine cannot be kept: {}", error.what()));
  return false;
}

// False if another run has taken it.
bool wait_while_on_offer(Session& session) {
  while (is_waiting_for_a_run(session.machine())) pause(250ms);
  const MachineRecord machine = session.ledger().update_machine(session.run().machine_id, [](MachineRecord& kept) {
    if (kept.heir_id.empty()) kept.idle_until.reset();
  });
  return machine.heir_id.empty();
}

void remove_from_host(Session& session, Connection& connection) {
  if (!session.machine().holds_run) return;
  const RunRecord& run = session.run();
  // A sweep's instance that has parked is started only to collect from it, and then goes with all its folders.
  const Lifecycle host = run.is_guest() ? session.ledger().run(run.holder_id).life : Lifecycle();
  const bool host_is_gone = host.parked || host.stage >= Stage::kCollected;
  if (!host_is_gone) connection.tell_once(wire::Remove{run.workspace == run.series_id ? "" : run.workspace});
  connection.close();
  session.set_holds_run(false);
}

}  // namespace

void release_machine(Session& session, Connection& connection) {
  const bool is_kept = keep_machine(session, connection);
  remove_tree(session.files().snapshot());
  if (is_kept) return;
  if (session.run().kind == RunKind::kDev) write_ssh_config(session.ledger());
  if (session.machine().instance.launch_asked_at) {
    session.events().begin("release", "Terminating the instance");
    session.provider().release();
    connection.close();
    const std::string id = session.machine().instance.id;
    session.events().end(id.empty() ? "No instance was launched" : "Terminated " + id);
  } else {
    session.provider().release();  // the lead may have launched one for this node
  }
  try {
    remove_from_host(session, connection);
  } catch (const Error&) {
    // It costs nothing, so the user need not wait for it. Clean-up tries again.
  }
  session.record({Fact::Kind::kReleased});
}

void clean_up(Session& session, Connection& connection) {
  const bool may_be_kept = !session.machine().fit.empty();
  if (!may_be_kept || wait_while_on_offer(session)) {
    if (may_be_kept && is_in_charge(session.run(), session.machine()) &&
        session.provider().observe() != Presence::kGone)
      session.provider().release();
    remove_from_host(session, connection);
    session.provider().clean_up();
  }
  session.record({Fact::Kind::kCleanedUp});
}

}  // namespace rrun
