// The size and the throughput of the root volume.

#include "target/ec2/api/volumes.hpp"
#include "target/ec2/instance/ec2_machine.hpp"

namespace rrun::ec2 {

void Ec2Machine::note_volume_change(const std::function<void(InstancePlan&)>& change) {
  update([&](Ec2Record& machine) {
    change(machine.plan);
    machine.bill.change_price(Charge::Kind::kDisk, machine.plan.disk_hourly());
    std::erase_if(machine.instance.volume_changes, [](Instant at) { return at < now() - 24h; });
    machine.instance.volume_changes.push_back(now());
  });
}

void Ec2Machine::grow_disk(int gib) {
  if (gib <= plan_.disk_gib) return;
  look();  // a new instance may not have shown its volume yet
  aws::grow_volume(client(), instance_.volume, gib);
  note_volume_change([gib](InstancePlan& plan) { plan.disk_gib = gib; });
}

void Ec2Machine::change_throughput(int mibps) try {
  if (mibps == plan_.disk_mibps || instance_.volume.empty()) return;
  aws::set_throughput(client(), instance_.volume, mibps);
  note_volume_change([mibps](InstancePlan& plan) { plan.disk_mibps = mibps; });
} catch (const aws::Failure&) {
  // Nothing depends on it, and the bill goes on with what the volume has.
}

// Of the four changes that AWS allows in a day, one is left for the next start, and one for a disk that fills up.
void Ec2Machine::economise() {
  const auto changes = std::ranges::count_if(instance_.volume_changes, [](Instant at) { return at > now() - 24h; });
  if (changes < 2) change_throughput(kIncludedDiskMibps);
}

}  // namespace rrun::ec2
