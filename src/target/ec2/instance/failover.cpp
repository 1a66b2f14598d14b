// The search for capacity: zone by zone, then plan by plan, then once more after a wait.

#include <algorithm>

#include "base/units.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/plan/alternatives.hpp"

namespace rrun::ec2 {
namespace {

constexpr Seconds kLongestShutdown = 20min;

// The request of a spot instance counts until AWS has noticed its end.
bool is_leaving_its_quota(const aws::Instance& instance) {
  return is_one_of(instance.state, {"shutting-down", "stopping"}) ||
         (instance.is_spot && instance.is_ended() && now() < instance.changed_at.value_or(Instant()) + 2min);
}

}  // namespace

void Ec2Machine::launch_somewhere() {
  const int attempt = current_run().attempt.number;
  if (instance_.attempt < attempt) start_over();
  while (true) {
    if (instance_.id.empty()) move_on();
    if ((!instance_.id.empty() || launch_in_this_zone()) && has_come_up()) return;
    const Refusal& last = machine_.refusals.back();
    if (!last.zone.empty() && !is_repeating_search())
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
  instance.volume_changes.clear();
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
      if (!wait_for_own_quota(machine_.refusals)) wait_for_capacity();
      std::erase_if(machine_.refusals, [](const Refusal& refusal) { return !refusal.is_from_planning; });
      switch_to(0);
    } else {
      switch_to(instance_.alternative + 1);
      if (!is_repeating_search()) context_.note(fmt::format("Trying {} in {}", plan_.type, plan_.region));
    }
  }
}

// False unless the search is worth repeating because an instance of the user's own is leaving a quota that said no.
bool Ec2Machine::wait_for_own_quota(const std::vector<Refusal>& refusals) {
  std::vector<aws::Instance> own;
  for (const Refusal& refusal : refusals) {
    if (refusal.quota.empty()) continue;
    aws::Client regional({refusal.region, client().lasting_profile(), context_.patience, context_.cancel_check});
    if (aws::quota_value(regional, {refusal.quota}).value_or(refusal.vcpus) < refusal.vcpus) continue;  // even if empty
    append(own, those_of(aws::find_instances(regional, {{fmt::format("tag:{}", kOwnerTag), {plan_.owner}}}),
                         [&](const aws::Instance& each) {
                           return aws::vcpu_quota(each.type, each.is_spot).code == refusal.quota;
                         }));
  }
  const auto leaving = std::ranges::find_if(own, is_leaving_its_quota);
  if (leaving == own.end()) {  // one may have left between the refusal and this look
    const auto is_off = [](const aws::Instance& each) { return is_one_of(each.state, {"stopped", "terminated"}); };
    return std::ranges::any_of(own, is_off) && std::exchange(quota_wait_.has_last_try, false);
  }
  quota_wait_.has_last_try = true;
  if (!quota_wait_.since) {
    quota_wait_.since = now();
    context_.note(
        fmt::format("Waiting for your earlier instance {}, which counts against the vCPU quota until it has "
                    "shut down; that can take some minutes, and costs nothing",
                    leaving->id));
  }
  const Seconds waited = now() - *quota_wait_.since;
  if (waited > kLongestShutdown) return false;
  pause(std::clamp<Seconds>(waited / 4, 1s, 10s), context_.cancel_check);
  return true;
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
  quota_wait_ = {};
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
