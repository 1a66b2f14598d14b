// The search for capacity: zone by zone, then plan by plan, then once more after a wait.

#include <algorithm>

#include "base/units.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/plan/alternatives.hpp"

namespace rrun::ec2 {

void Ec2Machine::launch_somewhere() {
  const int attempt = current_run().attempt.number;
  if (instance_.attempt < attempt) start_over();
  while (true) {
    if (instance_.id.empty()) move_on();
    if ((!instance_.id.empty() || launch_in_this_zone()) && has_come_up()) return;
    const Refusal& last = machine_.refusals.back();
    if (!last.zone.empty() && !instance_.is_waiting)
      context_.note(fmt::format("No {} in {} ({})", last.type, last.zone, last.why));
  }
}

// AWS may accept a launch and find only afterwards that it has no room.
bool Ec2Machine::has_come_up() try {
  wait_until_running();
  return true;
} catch (const Error&) {
  if (plan_.nodes > 1 ||
      !is_one_of(instance_.end_reason, {"Server.InsufficientInstanceCapacity", "Server.InternalError"}))
    throw;
  const aws::Failure failure("", "", instance_.end_reason, aws::Reaction::kNextZone);
  machine_.bill.charges.resize(machine_.bill.charges.size() - 3);  // compute, address and disk: it never ran
  note_refusal(failure);
  return false;
}

void Ec2Machine::forget_instance() {
  InstanceState& instance = machine_.instance;
  instance.launch_asked_at.reset();
  instance.id = instance.state = instance.address = instance.volume = instance.end_reason = "";
  instance.host_key = instance.note = "";
  instance.batch.clear();
  ++instance.launches;
}

void Ec2Machine::note_refusal(const aws::Failure& failure) {
  update([&](Ec2Record& machine) {
    std::size_t& refused = machine.instance.zones_refused;
    machine.refusals.push_back(refusal_for(plan_, plan_.zones.at(refused), failure));
    refused = failure.reaction() == aws::Reaction::kNextZone ? refused + 1 : plan_.zones.size();
    forget_instance();
  });
}

// Goes to the next place that is worth asking, unless this one is.
void Ec2Machine::move_on() {
  while (!instance_.launch_asked_at &&
         (instance_.zones_refused == plan_.zones.size() || is_ruled_out(plan_, machine_.refusals))) {
    if (instance_.zones_refused == 0) {
      machine_.refusals.push_back(
          {plan_.region, plan_.type, "", "skipped: it is under the same quota", machine_.refusals.back().cure});
    }
    if (instance_.alternative + 1 == machine_.alternatives.size()) {
      wait_for_capacity();
      switch_to(0);
    } else {
      switch_to(instance_.alternative + 1);
      if (!instance_.is_waiting) context_.note(fmt::format("Trying {} in {}", plan_.type, plan_.region));
    }
  }
}

void Ec2Machine::wait_for_capacity() {
  const RunRecord run = current_run();
  // An instance that was just reclaimed counts against the quota for a while, and its pool is empty for now.
  const bool is_relaunch = run.attempt.number > 1;
  const Seconds patience = run.job.wait_for_capacity == 0s && is_relaunch ? 2min : run.job.wait_for_capacity;
  const Seconds left = instance_.first_asked_at.value_or(now()) + patience - now();
  if (left <= 0s || !(is_relaunch || std::ranges::any_of(machine_.refusals, &Refusal::may_pass)))
    throw nothing_launched(run.job.on, machine_.refusals);
  if (!instance_.is_waiting) context_.note(fmt::format("Waiting for capacity, for {} at most", format_duration(left)));
  pause(std::min(left, std::clamp<Seconds>((patience - left) / 4, 2s, 1min)), context_.cancel_check);
  machine_.instance.is_waiting = true;
  std::erase_if(machine_.refusals, [](const Refusal& refusal) { return !refusal.is_from_planning; });
}

void Ec2Machine::switch_to(std::size_t alternative) {
  InstancePlan next = machine_.alternatives.at(alternative);
  if (next.region == plan_.region && next.vpc == plan_.vpc) {
    next.cidr = plan_.cidr;  // the group has this rule
  } else {
    delete_groups();
    if (plan_.owns_group) machine_.instance.group.clear();
    machine_.instance.group_asked_at.reset();
    machine_.instance.group_ready = machine_.instance.placement_asked = false;
    client_.reset();
    identity_checked_ = false;
  }
  update([&](Ec2Record& machine) {
    machine.plan = next;
    machine.instance.alternative = alternative;
    machine.instance.zones_refused = 0;
  });
}

// The search begins where the last instance was, since the security group is there.
void Ec2Machine::start_over() {
  release();
  transport(Patience::kShort)->close_kept_connection();
  const int attempt = current_run().attempt.number;
  update([&](Ec2Record& machine) {
    forget_instance();
    InstanceState& instance = machine.instance;
    const auto present = machine.alternatives.begin() + static_cast<std::ptrdiff_t>(instance.alternative);
    *present = plan_;
    std::rotate(machine.alternatives.begin(), present, present + 1);
    instance.alternative = instance.zones_refused = 0;
    instance.first_asked_at.reset();
    instance.is_waiting = instance.started_for_collection = false;
    instance.attempt = attempt;
    machine.refusals.clear();
    machine.spent_before = machine.bill.total(now()).value_or(0);
    // Another computer's `down` or `gc` may have deleted the group with the instance.
    if (plan_.owns_group) instance.group.clear();
    instance.group_ready = false;
  });
  ensure_group();
  open_firewall();
}

}  // namespace rrun::ec2
