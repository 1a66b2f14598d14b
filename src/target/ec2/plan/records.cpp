#include "target/ec2/plan/records.hpp"

#include "base/codec.hpp"
#include "ledger/record_codec.hpp"

namespace rrun::ec2 {

void name_keys(InstancePlan& it, Keys& key) {
  rrun::name_keys(static_cast<MachinePlan&>(it), key);
  key("profile", it.profile);
  key("launched_by", it.launched_by);
  key("vcpus", it.vcpus);
  key("network_cards", it.network_cards);
  key("ssh_user", it.ssh_user);
  key("root_device", it.root_device);
  key("other_devices", it.other_devices);
  key("working_mibps", it.working_mibps);
  key("kms_key", it.kms_key);
  key("licence", it.licence);
  key("is_from_marketplace", it.is_from_marketplace);
  key("vpc", it.vpc);
  key("subnets", it.subnets);
  key("zones", it.zones);
  key("tunnel", it.tunnel);
  key("instance_profile", it.instance_profile);
  key("capacity_reservation", it.capacity_reservation);
  key("is_capacity_block", it.is_capacity_block);
  key("spot_hourly_usd", it.spot_hourly_usd);
  key("owns_group", it.owns_group);
  key("cidr", it.cidr);
  key("cidr_follows_caller", it.cidr_follows_caller);
  key("has_placement_group", it.has_placement_group);
  key("has_efa", it.has_efa);
  key("first_card_lacks_efa", it.first_card_lacks_efa);
}

void name_keys(InstanceState& it, Keys& key) {
  rrun::name_keys(static_cast<MachineState&>(it), key);
  key("group_asked_at", it.group_asked_at);
  key("group", it.group);
  key("group_ready", it.group_ready);
  key("placement_asked", it.placement_asked);
  key("alternative", it.alternative);
  key("zones_refused", it.zones_refused);
  key("launches", it.launches);
  key("first_asked_at", it.first_asked_at);
  key("is_waiting", it.is_waiting);
  key("batch", it.batch);
  key("end_reason", it.end_reason);
  key("host_key", it.host_key);
  key("note", it.note);
  key("has_stand_in", it.has_stand_in);
  key("volume_changes", it.volume_changes);
}

void name_keys(Refusal& it, Keys& key) {
  key("region", it.region);
  key("type", it.type);
  key("zone", it.zone);
  key("why", it.why);
  key("cure", it.cure);
  key("may_pass", it.may_pass);
  key("quota", it.quota);
  key("vcpus", it.vcpus);
  key("is_from_planning", it.is_from_planning);
}

void name_keys(Ec2Record& it, Keys& key) {
  key("plan", it.plan);
  key("instance", it.instance);
  key("alternatives", it.alternatives);
  key("refusals", it.refusals);
}

Ec2Record Ec2Record::of(const MachineRecord& machine) {
  auto record = machine.stored.empty() ? Ec2Record() : from_cbor<Ec2Record>(machine.stored);
  static_cast<MachineUse&>(record) = machine;
  static_cast<MachinePlan&>(record.plan) = machine.plan;
  static_cast<MachineState&>(record.instance) = machine.instance;
  return record;
}

void Ec2Record::store_in(MachineRecord& machine) const {
  machine.stored = to_cbor_over(machine.stored, *this);
  machine.plan = plan;
  machine.instance = instance;
}

MachineRecord Ec2Record::general() const {
  MachineRecord machine;
  static_cast<MachineUse&>(machine) = *this;
  store_in(machine);
  return machine;
}

}  // namespace rrun::ec2
