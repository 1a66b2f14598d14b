// What the ledger stores of an instance, beyond what it has for every machine.
#pragma once

#include "ledger/records.hpp"

namespace rrun::ec2 {

// What will be asked of EC2, all looked up before anything is created.
struct InstancePlan : MachinePlan {
  std::string profile;
  std::string launched_by;  // see `kLaunchedByTag`
  int vcpus = 0;
  int network_cards = 1;
  std::string ssh_user;
  std::string root_device;
  Words other_devices;                     // of the AMI's further volumes
  int working_mibps = kIncludedDiskMibps;  // the root volume's throughput, unless it is parked
  std::string kms_key;
  std::string licence;  // see `aws::Image::licence`
  bool is_from_marketplace = false;

  std::string vpc;
  Words subnets;  // one for each zone to try
  Words zones;
  std::string tunnel;
  std::string instance_profile;
  std::string capacity_reservation;
  bool is_capacity_block = false;
  std::map<std::string, double> spot_hourly_usd;  // by zone

  bool owns_group = true;
  std::string cidr;  // who may reach SSH: addresses, a security group, or nobody
  bool cidr_follows_caller = true;

  bool has_placement_group = false;
  bool has_efa = false;
  bool first_card_lacks_efa = false;
};

// With more than one interface, AWS gives no public address.
inline int efa_cards_of(const InstancePlan& plan) {
  return !plan.has_efa ? 0 : plan.has_public_address ? 1 : plan.network_cards;
}

// What was asked of EC2 and what came of it. An intent is written before its call, so a crash in between loses nothing.
struct InstanceState : MachineState {
  std::optional<Instant> group_asked_at;
  std::string group;
  bool group_ready = false;
  bool placement_asked = false;

  std::size_t alternative = 0;
  std::size_t zones_refused = 0;
  int launches = 0;  // that were answered, so that each has a token of its own
  std::optional<Instant> first_asked_at;
  bool is_waiting = false;  // for capacity

  Words batch;             // the ids of all nodes' instances
  std::string end_reason;  // AWS's code, such as Server.SpotInstanceTermination
  std::string host_key;    // these two as its tags have them
  std::string note;
  bool has_stand_in = false;  // or has had one; see instance/stand_in.hpp
  std::vector<Instant> volume_changes;
};

// One place where AWS had no instance for us.
struct Refusal {
  std::string region;
  std::string type;
  std::string zone;
  std::string why;
  std::string cure;
  bool may_pass = false;
  std::string quota;  // its code, if that is the reason
  int vcpus = 0;
  bool is_from_planning = false;
};

// A `MachineRecord` with all that is EC2's own in view.
struct Ec2Record : MachineUse {
  InstancePlan plan;
  InstanceState instance;
  std::vector<InstancePlan> alternatives;  // in the order of trying; `plan` is one of them
  std::vector<Refusal> refusals;

  static Ec2Record of(const MachineRecord& machine);

  // Sets the plan, the instance, and all that only EC2 reads.
  void store_in(MachineRecord& machine) const;
  [[nodiscard]] MachineRecord general() const;
};

}  // namespace rrun::ec2
