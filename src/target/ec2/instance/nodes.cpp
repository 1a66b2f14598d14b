// What several instances of one run share. The lead launches them all in one call, so there are all of them or none.
// Each further node then takes its own from the lead's record, and whichever is released last cleans up.

#include "ledger/nodes.hpp"
#include "base/files.hpp"
#include "target/ec2/api/network.hpp"
#include "target/ec2/instance/ec2_machine.hpp"

namespace rrun::ec2 {

void Ec2Machine::prepare_cluster() {
  if (plan_.nodes == 1) return;
  if (plan_.owns_group) aws::open_group_to_itself(client(), instance_.group);
  if (!plan_.has_placement_group) return;
  update([](Ec2Record& machine) { machine.instance.placement_asked = true; });
  aws::create_placement_group(client(), group_name(machine_.id), tags());
}

// False if the lead has launched nothing, and never will.
bool Ec2Machine::take_instance_from_lead() {
  for (;; pause(kCancelCheckInterval, context_.cancel_check)) {
    const RunRecord lead_run = context_.ledger.run(machine_.lead_id);  // first: it is written last
    const Ec2Record lead = Ec2Record::of(context_.ledger.machine(machine_.lead_id));
    const bool is_launched = lead.instance.batch.size() > static_cast<std::size_t>(machine_.node);
    if (is_launched) {
      adopt_shared_resources();
      machine_.instance.launch_asked_at = lead.instance.launch_asked_at;
      machine_.bill.power_off_by = lead.bill.power_off_by;
      machine_.budget_from = lead.budget_from;
      machine_.instance.zones_refused = lead.instance.zones_refused;
      record_launch(lead.instance.batch);
    }
    if (is_launched || lead_run.life.stage >= Stage::kReleased) return is_launched;
    if (lead_run.health.stall_reason &&
        !file_lock::is_held(context_.ledger.home().run(lead_run.id).supervisor_lock())) {
      throw Error(lead_run.health.stall_reason.message, lead_run.health.stall_reason.cure);
    }
  }
}

void Ec2Machine::adopt_shared_resources() {
  if (machine_.lead_id.empty() || !context_.ledger.has_run(machine_.lead_id)) return;
  const Ec2Record lead_machine = Ec2Record::of(context_.ledger.machine(machine_.lead_id));
  const InstanceState& lead = lead_machine.instance;
  if (lead_machine.plan.region != plan_.region) {
    client_.reset();
    identity_checked_ = false;
  }
  update([&](Ec2Record& machine) {
    if (machine.instance.id.empty()) machine.plan = lead_machine.plan;  // it may have moved on to an alternative
    machine.instance.group = lead.group;
    machine.instance.group_ready = lead.group_ready;
    machine.instance.group_asked_at = lead.group_asked_at;
    machine.instance.placement_asked = lead.placement_asked;
  });
}

bool Ec2Machine::is_needed_by_other_nodes() {
  for (int node = 0; node < plan_.nodes && plan_.nodes > 1; ++node) {
    const std::string id = node_run_id(machine_.shared_id(), node);
    if (context_.ledger.has_run(id) && context_.ledger.run(id).life.stage < Stage::kReleased) return true;
  }
  return false;
}

}  // namespace rrun::ec2
