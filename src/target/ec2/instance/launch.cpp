#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/network.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/instance/user_data.hpp"
#include "target/ec2/plan/instance_plan.hpp"

namespace rrun::ec2 {
namespace {

// Kept, because a repeated launch must be the very same request.
constexpr const char* kUserDataFile = "user-data";

}  // namespace

std::string Ec2Machine::acquire() {
  if (machine_.lead_id.empty()) {
    launch_somewhere();
  } else {
    // If the lead gives up, so does the cancel check.
    while (instance_.id.empty() && !take_instance_from_lead()) pause(kCancelCheckInterval, context_.cancel_check);
    wait_until_running();
  }
  const bool had_a_choice = machine_.alternatives.size() > 1;
  return instance_.id + (had_a_choice ? fmt::format(", a {} in {}", plan_.type, plan_.region) : "");
}

void Ec2Machine::ensure_group() {
  if (!instance_.group.empty()) return;
  aws::Client& ec2 = client();
  if (!instance_.group_asked_at) update([](Ec2Record& machine) { machine.instance.group_asked_at = now(); });
  try {
    const std::string group = aws::create_group(ec2, group_name(machine_.shared_id()), plan_.vpc, tags());
    update([&](Ec2Record& machine) { machine.instance.group = group; });
  } catch (const aws::Failure& failure) {
    if (failure.is_refusal()) update([](Ec2Record& machine) { machine.instance.group_asked_at.reset(); });
    throw;
  }
}

// False only after a definite no: in another zone the same token would launch a second instance.
bool Ec2Machine::launch_in_this_zone() {
  const RunRecord run = current_run();
  if (!instance_.launch_asked_at) {
    const InstanceKeys keys = ensure_keys(key_folder());
    ensure_group();
    if (plan_.owns_group && !instance_.group_ready) {
      if (!plan_.cidr.empty()) aws::allow_ssh(client(), instance_.group, plan_.cidr);
      update([](Ec2Record& machine) { machine.instance.group_ready = true; });
    }
    prepare_cluster();
    if (plan_.spot_usd && (run.job.limits.max_cost || plan_.spot_limit_usd)) limit_spot_price(run.job);
    const Instant power_off_by = now() + budget_of(run, machine_.general()).power_off_by;
    const BootAllowance allowance{random_id(12), run.job.boot_timeout, power_off_by + client().clock_offset()};
    write_file_atomically(key_folder() / kUserDataFile, first_user_data(keys, plan_.ssh_user, allowance));
    update([&](Ec2Record& machine) {
      machine.instance.launch_asked_at = machine.budget_from = now();
      if (!machine.instance.first_asked_at) machine.instance.first_asked_at = now();
      machine.bill.power_off_by = power_off_by;
    });
  }
  while (true) {
    try {
      send_launch();
      return true;
    } catch (const aws::Failure& failure) {
      const aws::Reaction reaction = failure.reaction();
      if (reaction == aws::Reaction::kNextZone || reaction == aws::Reaction::kNextRegion) return false;
      if (reaction != aws::Reaction::kRetry || !may_be_hidden() ||
          now() > *instance_.launch_asked_at + run.job.boot_timeout)
        throw;
    }
  }
}

// By the price of this moment, as the plan may be from hours ago.
void Ec2Machine::limit_spot_price(const Job& job) {
  const std::string& zone = plan_.zones.at(instance_.zones_refused);
  const std::map<std::string, double> prices = aws::spot_prices_by_zone(client(), plan_.type);
  update([&](Ec2Record& machine) {
    std::map<std::string, double>& known = machine.plan.spot_hourly_usd;
    if (prices.contains(zone)) known[zone] = prices.at(zone);
    machine.plan.spot_limit_usd =
        known.contains(zone) ? spot_limit(plan_, job, machine.spent_before, known[zone]) : std::nullopt;
  });
}

std::string Ec2Machine::client_token() const { return fmt::format("rrun-{}-{}", machine_.id, instance_.launches); }

void Ec2Machine::send_launch() {
  aws::LaunchOrder order = launch_order(plan_, instance_.zones_refused);
  order.token = client_token();
  order.groups = {instance_.group};
  order.user_data = read_file(key_folder() / kUserDataFile, kMiB);
  order.tags = tags();
  if (plan_.has_placement_group) order.placement_group = group_name(machine_.id);
  Words batch;
  try {
    batch = aws::run_instances(client(), order);
  } catch (const aws::Failure& failure) {
    if (failure.is_refusal() && failure.code() != "IdempotentParameterMismatch") note_refusal(failure);
    throw;
  }
  record_launch(batch);
}

void Ec2Machine::record_launch(const Words& batch) {
  update([&](Ec2Record& machine) {
    const Instant asked_at = machine.instance.launch_asked_at.value_or(now());
    machine.instance.batch = batch;
    machine.instance.id = batch.at(static_cast<std::size_t>(machine.node));
    machine.instance.type = plan_.type;
    machine.instance.state = "pending";
    const auto spot = plan_.spot_hourly_usd.find(plan_.zones.at(instance_.zones_refused));
    const std::optional<double> price = spot == plan_.spot_hourly_usd.end() ? plan_.compute_hourly_usd : spot->second;
    machine.bill.open(Charge::Kind::kCompute, price, asked_at);
    if (price && plan_.compute_hourly_usd)
      machine.bill.charges.back().saved_hourly_usd = *plan_.compute_hourly_usd - *price;
    machine.bill.open(Charge::Kind::kAddress, plan_.address_hourly(), asked_at);
    machine.bill.open(Charge::Kind::kDisk, plan_.disk_hourly(), asked_at);
  });
}

}  // namespace rrun::ec2
