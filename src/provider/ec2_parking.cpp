#include "aws/catalog.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "provider/ec2_provider.hpp"
#include "provider/user_data.hpp"

namespace rrun {

// AWS changes a type only within one architecture and number of network cards.
std::optional<std::string> Ec2Provider::cheaper_type(const aws::Instance& instance) {
  const std::string cheap = plan_.architecture == "arm64" ? "t4g.small" : "t3.small";
  const bool is_cheap_already =
      instance.type.ends_with(".nano") || instance.type.ends_with(".micro") || instance.type.ends_with(".small");
  if (is_cheap_already || instance.is_tied_to_type || plan_.network_cards != 1) return std::nullopt;
  return cheap;
}

bool Ec2Provider::has_cheaper_form() {
  const auto instance = instance_.restarted ? std::nullopt : look();
  return instance && cheaper_type(*instance);
}

void Ec2Provider::park() {
  if (observe() != Presence::kUp) return;
  aws::stop_instance(client(), instance_.id);
  record_end_of_compute("stopping");
}

void Ec2Provider::start_as(const std::string& type, const aws::Instance& instance) {
  const auto price = type == plan_.type ? plan_.compute_hourly_usd : aws::hourly_price(client(), type);
  context_.note(fmt::format("Starting parked {} as {} ({}) to collect from it", instance.id, type,
                            price ? format_usd(*price) + "/h" : "price unknown"));
  if (instance_.type != type) {
    aws::set_instance_type(client(), instance.id, type);
    update([&](MachineRecord& machine) { machine.instance.type = type; });
  }
  aws::start_instance(client(), instance.id);
  wait_until_running();
}

void Ec2Provider::wake() {
  auto instance = look();
  for (const Instant give_up_at = now() + 15min; instance && instance->state == "stopping" && now() < give_up_at;) {
    pause(500ms, context_.checkpoint);
    instance = look();
  }
  if (!instance || instance->is_ended()) return;
  try {
    if (instance->state != "stopped") return wait_until_running();
    const Grant grant{random_id(12), context_.ledger.run(context_.run_id).job.boot_timeout};
    aws::set_user_data(client(), instance->id, restart_user_data(ensure_keys(key_folder()), plan_.ssh_user, grant));
    update([&](MachineRecord& machine) {
      machine.instance.restarted = true;
      machine.instance.type = instance->type;
      machine.bill.power_off_by = now() + kLongestCollection;
    });
    const std::string cheap = cheaper_type(*instance).value_or(instance->type);
    try {
      start_as(cheap, *instance);
    } catch (const Error& failure) {
      const auto after_try = cheap == plan_.type ? std::nullopt : look();
      if (!after_try || after_try->state != "stopped") throw;
      context_.note(failure.what());
      start_as(plan_.type, *instance);
    }
  } catch (const Error& error) {
    throw Error(fmt::format("{}\nThe results are safe on volume {} of instance {} in {}.", error.what(),
                            instance_.volume, instance_.id, plan_.region),
                fmt::format("{} Then: rrun fetch {}", error.cure(), context_.run_id));
  }
}

}  // namespace rrun
