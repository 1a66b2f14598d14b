#include "base/hash.hpp"
#include "base/units.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/instance/user_data.hpp"

namespace rrun::ec2 {

// AWS changes a type only within one architecture and number of network cards.
std::optional<std::string> Ec2Machine::cheaper_type(const aws::Instance& instance) {
  const std::string cheap = plan_.architecture == "arm64" ? "t4g.small" : "t3.small";
  const bool is_cheap_already =
      instance.type.ends_with(".nano") || instance.type.ends_with(".micro") || instance.type.ends_with(".small");
  if (is_cheap_already || instance.is_tied_to_type || plan_.network_cards != 1) return std::nullopt;
  return cheap;
}

bool Ec2Machine::has_cheaper_form() {
  const auto instance = instance_.started_for_collection || plan_.spot ? std::nullopt : look();
  return instance && cheaper_type(*instance);
}

void Ec2Machine::park() {
  if (observe() != Presence::kUp) return;
  if (plan_.spot) return terminate();  // which cannot stop
  transport(Patience::kShort)->close_kept_connection();
  aws::stop_instance(client(), instance_.id);
  record_end_of_compute("stopping");
}

void Ec2Machine::start_as(const std::string& type, const aws::Instance& instance, Purpose purpose) {
  const auto price = type == plan_.type ? plan_.compute_hourly_usd : aws::hourly_price(client(), type);
  const RunRecord run = current_run();
  const Seconds longest = time_allowed(run, machine_.general(), purpose, type, price);
  const BootAllowance allowance{random_id(12), std::min(run.job.boot_timeout, longest),
                                now() + longest + client().clock_offset()};
  transport(Patience::kShort)->close_kept_connection();
  aws::set_user_data(client(), instance.id, restart_user_data(keys_for_restart(), plan_.ssh_user, allowance));
  update([&](Ec2Record& machine) {
    machine.instance.started_for_collection = purpose != Purpose::kWork;
    if (purpose == Purpose::kWork) machine.begin_budget();
    machine.instance.type = instance.type;
    machine.bill.power_off_by = now() + longest;
  });
  context_.note(fmt::format("Starting parked {} as {} ({}){}", instance.id, type,
                            price ? format_usd(*price) + "/h" : "price unknown",
                            instance_.started_for_collection ? " to collect from it" : ""));
  if (instance_.type != type) {
    if (instance.is_in_placement_group)
      aws::leave_placement_group(client(), instance.id);  // which takes no small types
    aws::set_instance_type(client(), instance.id, type);
    update([&](Ec2Record& machine) { machine.instance.type = type; });
  }
  aws::start_instance(client(), instance.id);
  wait_until_running();
}

void Ec2Machine::wake(Purpose purpose) {
  auto instance = look();
  for (const Instant give_up_at = now() + 15min; instance && instance->state == "stopping" && now() < give_up_at;) {
    pause(500ms, context_.cancel_check);
    instance = look();
  }
  if (!instance || instance->is_ended()) return;
  try {
    if (instance->state != "stopped") return wait_until_running();
    const std::string cheap = purpose != Purpose::kWork ? cheaper_type(*instance).value_or(instance->type) : plan_.type;
    try {
      start_as(cheap, *instance, purpose);
    } catch (const Error& failure) {
      const auto after_try = cheap == plan_.type ? std::nullopt : look();
      if (!after_try || after_try->state != "stopped" || failure.may_pass()) throw;
      context_.note(failure.what());
      start_as(plan_.type, *after_try, purpose);
    }
  } catch (const Error& error) {
    throw Error(
        fmt::format("{}\nThe results are safe on volume {} of instance {} in {}.", error.what(), instance_.volume,
                    instance_.id, plan_.region),
        fmt::format("{} Then: rrun {}", error.cure(), purpose == Purpose::kWork ? "dev" : "fetch " + context_.run_id),
        error.kind());
  }
}

}  // namespace rrun::ec2
