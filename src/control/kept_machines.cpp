#include "control/kept_machines.hpp"

#include "base/hash.hpp"
#include "ledger/hashed_form.hpp"

namespace rrun {

std::string reuse_key_of(const Job& job, const Account& account) {
  const bool is_acquired = traits_of(job).is_acquired;
  Job machine{.on = job.on, .remote_dir = is_acquired ? "" : job.remote_dir, .nodes = job.nodes};
  if (is_acquired) machine.cloud = job.cloud;
  if (!account.regions.empty()) machine.cloud.region = join(account.regions, ",");
  return content_hash(hashed_form(machine) + account.identity);
}

bool is_waiting_for_a_run(const MachineRecord& machine) {
  return machine.is_idle() && now() < *machine.keep.idle_until;
}

std::optional<MachineRecord> find_kept_machine(Ledger& ledger, const std::string& reuse_key) {
  for (const RunRecord& run : ledger.unsettled_runs()) {
    if (run.life.stage != Stage::kReleased) continue;
    if (MachineRecord machine = ledger.machine(run.machine_id);
        machine.keep.reuse_key == reuse_key && is_waiting_for_a_run(machine))
      return machine;
  }
  return std::nullopt;
}

void take_kept_machine(Ledger& ledger, const std::string& reuse_key, RunRecord& run, MachineRecord& machine) {
  const auto kept = reuse_key.empty() ? std::nullopt : find_kept_machine(ledger, reuse_key);
  if (!kept) return;
  MachineRecord successor = *kept;
  successor.id = machine.id;
  successor.run_id = run.id;
  successor.keep.first_id = kept->shared_id();
  successor.keep.previous_run_id = kept->run_id;
  successor.keep.idle_until.reset();
  successor.budget_from = now();
  successor.spent_before = 0;
  successor.instance.attempt = 1;
  const Seconds lifetime = traits_of(run.job).is_acquired ? budget_of(run, successor).power_off_by : kForever;
  ledger.update_machine(kept->id, [&](MachineRecord& before) {
    before.keep.successor_id = successor.id;
    successor.bill = before.bill.hand_over(successor.budget_from);
  });
  successor.bill.power_off_by = successor.budget_from + lifetime;
  machine = successor;
  run.reuse.workspace = successor.keep.first_id;
}

bool is_in_charge(const RunRecord& run, const MachineRecord& machine) {
  if (run.life.stage != Stage::kReleased) return run.life.stage < Stage::kReleased;
  const bool is_there = machine.has_remote_folder || machine.instance.is_running() || machine.instance.is_parked();
  return !machine.keep.reuse_key.empty() && machine.keep.successor_id.empty() && is_there;
}

}  // namespace rrun
