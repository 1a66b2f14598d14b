#include "control/kept_machines.hpp"

#include "base/hash.hpp"
#include "job/target.hpp"
#include "ledger/record_codec.hpp"
#include "target/ec2/plan/tagging.hpp"

namespace rrun {

std::string fit_of(const Job& job, const Caller& caller) {
  Job machine{.on = job.on, .remote_dir = is_ec2(job.on) ? "" : job.remote_dir, .nodes = job.nodes};
  if (is_ec2(job.on)) machine.aws = job.aws;
  if (!caller.regions.empty()) machine.aws.region = join(caller.regions, ",");
  return content_hash(hashed_form(machine) + caller.identity.account +
                      (caller.regions.empty() ? "" : owner_of(caller.identity)));
}

bool is_waiting_for_a_run(const MachineRecord& machine) { return machine.is_idle() && now() < *machine.idle_until; }

std::optional<MachineRecord> find_kept_machine(Ledger& ledger, const std::string& fit) {
  for (const RunRecord& run : ledger.unsettled_runs()) {
    if (run.life.stage != Stage::kReleased) continue;
    if (MachineRecord machine = ledger.machine(run.machine_id); machine.fit == fit && is_waiting_for_a_run(machine))
      return machine;
  }
  return std::nullopt;
}

void take_kept_machine(Ledger& ledger, const std::string& fit, RunRecord& run, MachineRecord& machine) {
  const auto kept = fit.empty() ? std::nullopt : find_kept_machine(ledger, fit);
  if (!kept) return;
  MachineRecord heir = *kept;
  heir.id = machine.id;
  heir.run_id = run.id;
  heir.first_id = kept->shared_id();
  heir.taken_from = kept->run_id;
  heir.idle_until.reset();
  heir.budget_from = now();
  heir.spent_before = 0;
  heir.instance.attempt = 1;
  const Seconds lifetime = is_ec2(run.job.on) ? budget_of(run, heir).power_off_by : kForever;
  ledger.update_machine(kept->id, [&](MachineRecord& before) {
    before.heir_id = heir.id;
    heir.bill = before.bill.hand_over(heir.budget_from);
  });
  heir.bill.power_off_by = heir.budget_from + lifetime;
  machine = heir;
  run.workspace = heir.first_id;
}

bool is_in_charge(const RunRecord& run, const MachineRecord& machine) {
  if (run.life.stage != Stage::kReleased) return run.life.stage < Stage::kReleased;
  const bool is_there = machine.holds_run || is_one_of(machine.instance.state, {"running", "stopping", "stopped"});
  return !machine.fit.empty() && machine.heir_id.empty() && is_there;
}

}  // namespace rrun
