#include "base/hash.hpp"
#include "base/units.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/instance/stand_in.hpp"
#include "target/ec2/instance/user_data.hpp"
#include "target/ec2/plan/alternatives.hpp"

namespace rrun::ec2 {
namespace {

// In case this computer is gone before it has stopped it.
constexpr Seconds kLifeOfBareStandIn = 10min;

}  // namespace

// AWS changes a type only within one architecture and number of network cards.
bool Ec2Machine::needs_stand_in(const aws::Instance& instance) const {
  return instance.is_tied_to_type || plan_.network_cards != 1;
}

// A system may not boot without the further volumes of its AMI, which would stay behind.
std::optional<std::string> Ec2Machine::cheaper_type(const aws::Instance& instance) const {
  const std::string cheap = plan_.architecture == "arm64" ? "t4g.small" : "t3.small";
  const bool is_cheap_already =
      instance.type.ends_with(".nano") || instance.type.ends_with(".micro") || instance.type.ends_with(".small");
  if (is_cheap_already || instance.is_from_marketplace || (needs_stand_in(instance) && !instance.other_volumes.empty()))
    return std::nullopt;
  return cheap;
}

std::optional<double> Ec2Machine::price_as(const std::string& type) {
  return type == plan_.type ? plan_.compute_hourly_usd : aws::hourly_price(client(), type, plan_.licence);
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
  economise();
}

aws::Instance Ec2Machine::get_stand_in(const aws::Instance& own, const std::string& type) {
  context_.note(fmt::format("Moving the disk of {} to a {}, which a {} cannot become", own.id, type, own.type));
  update([](Ec2Record& machine) { machine.instance.has_stand_in = true; });
  const Instant began_at = now();
  const BootAllowance allowance{random_id(12), kLifeOfBareStandIn,
                                began_at + kLifeOfBareStandIn + client().clock_offset()};
  aws::LaunchOrder order{.type = type, .kms_key = plan_.kms_key, .with_public_address = plan_.has_public_address};
  order.user_data = restart_user_data(keys_for_restart(), plan_.ssh_user, allowance);
  if (plan_.tunnel == "ssm") order.instance_profile = own.instance_profile;
  aws::Instance stand_in = ensure_stand_in(client(), own, order);
  const std::optional<double> price = price_as(type);
  update([&](Ec2Record& machine) {
    machine.bill.open(Charge::Kind::kCompute, price, began_at);
    machine.bill.close(Charge::Kind::kCompute, now());
  });
  return stand_in;
}

bool Ec2Machine::is_in_active_block(const aws::Instance& present) {
  const std::string& id = plan_.capacity_reservation.empty() ? present.reservation : plan_.capacity_reservation;
  const auto block = id.empty() ? std::nullopt : aws::find_reservation(client(), id);
  return block && block->state == "active";
}

// The one that can be of that type, once it has the run's volume.
aws::Instance Ec2Machine::instance_to_start(const aws::Instance& present, const std::string& type, Purpose purpose) {
  const bool wants_stand_in =
      purpose != Purpose::kWork &&
      (is_stand_in(present) ? type == present.type : type != present.type && needs_stand_in(present));
  if (!wants_stand_in && !instance_.has_stand_in) return present;
  const std::string volume = volume_of(present);
  aws::Instance next = present;
  if (wants_stand_in && !is_stand_in(present)) {
    next = get_stand_in(present, type);
  } else if (!wants_stand_in && is_stand_in(present)) {
    const auto own = aws::find_instance(client(), present.tags.at(kStandsForTag));
    if (!own || own->is_ended())
      throw Error(fmt::format("the {} that the disk belongs to has been terminated", plan_.type), "Fetch the results.");
    next = *own;
  }
  move_volume(client(), volume, next);
  update([&](Ec2Record& machine) { machine.instance.id = next.id; });
  end_stand_ins(client(), volume);
  return look().value_or(next);
}

void Ec2Machine::start_within_quota() {
  quota_wait_ = {};
  while (true) {
    try {
      return aws::start_instance(client(), instance_.id);
    } catch (const aws::Failure& failure) {
      if (failure.reaction() == aws::Reaction::kNextZone) throw Error(failure.what(), "Try later.");
      if (instance_.type != plan_.type || !wait_for_own_quota({refusal_for(plan_, "", failure)})) throw;
    }
  }
}

void Ec2Machine::start_as(const std::string& type, const aws::Instance& present, Purpose purpose) {
  if (plan_.is_capacity_block && type == plan_.type && !is_in_active_block(present)) {
    throw Error(fmt::format("the Capacity Block of this {} has ended, and it runs in no other", type),
                purpose == Purpose::kWork
                    ? fmt::format("`rrun cancel {}` brings its files back, and ends it.", context_.run_id)
                    : "Try later.");
  }
  const auto price = price_as(type);
  const RunRecord run = current_run();
  const Seconds longest = time_allowed(run, machine_.general(), purpose, type, price);
  const aws::Instance instance = instance_to_start(present, type, purpose);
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
  // It could not start at all while it asks for one that has ended, or that is for another type.
  const auto reserved =
      instance.reservation.empty() ? std::nullopt : aws::find_reservation(client(), instance.reservation);
  if (!instance.reservation.empty() && (!reserved || reserved->state != "active" || reserved->type != type))
    aws::leave_reservation(client(), instance.id);
  if (instance_.type != type) {
    if (instance.is_in_placement_group)
      aws::leave_placement_group(client(), instance.id);  // which takes no small types
    aws::set_instance_type(client(), instance.id, type);
    update([&](Ec2Record& machine) { machine.instance.type = type; });
  }
  start_within_quota();
  wait_until_running();
  if (purpose == Purpose::kWork) change_throughput(plan_.working_mibps);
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
