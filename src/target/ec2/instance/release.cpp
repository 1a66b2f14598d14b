#include <algorithm>

#include "base/files.hpp"
#include "target/ec2/api/network.hpp"
#include "target/ec2/instance/ec2_machine.hpp"
#include "target/ec2/instance/stand_in.hpp"

namespace rrun::ec2 {
namespace {

constexpr Seconds kGroupConsistencyWindow = 30s;

}  // namespace

void Ec2Machine::release() try {
  if (instance_.id.empty() && !machine_.lead_id.empty()) {
    take_instance_from_lead();
  } else if (instance_.id.empty() && instance_.launch_asked_at) {
    settle_unclear_launch();
  }
  if (may_have_stand_in()) end_all_sharing(client(), instance_.volume);
  if (!instance_.id.empty() && !is_one_of(instance_.state, {"shutting-down", "terminated"})) terminate();
} catch (const WrongAccount&) {
  throw;
} catch (const Error& error) {
  if (instance_.id.empty()) {
    throw Error(fmt::format("it is not known whether an instance was launched in {}: {}", plan_.region, error.what()),
                "If so, it ends by itself at the boot timeout. To make sure: rrun gc", error.kind());
  }
  throw Error(
      fmt::format("instance {} in {} may still be billing: {}", instance_.id, plan_.region, error.what()),
      fmt::format("{} Then finish with `rrun down {}`, or: aws ec2 terminate-instances --region {} --instance-ids {}",
                  error.cure(), instance_.id, plan_.region, instance_.id),
      error.kind());
}

// An empty search proves nothing while AWS may hide a new instance. The same request again gives a definite answer.
void Ec2Machine::settle_unclear_launch() {
  auto found = aws::find_instances(client(), {{fmt::format("tag:{}", kMachineTag), {machine_.shared_id()}}});
  // Earlier instances of this machine carry the tag too.
  std::erase_if(found, [this](const aws::Instance& each) {
    return instance_.launches > 0 && each.is_ended() && each.token != client_token();
  });
  std::ranges::stable_sort(found, {}, &aws::Instance::launch_index);
  const Words batch = each_of(found, &aws::Instance::id);
  if (!batch.empty() && (batch.size() >= static_cast<std::size_t>(plan_.nodes) || !may_be_hidden()))
    return record_launch(batch);
  if (!may_be_hidden()) return;
  try {
    send_launch();
  } catch (const aws::Failure&) {
    if (instance_.launch_asked_at) throw;
  }
}

// Another computer may have begun a move since the last look.
bool Ec2Machine::may_have_stand_in() {
  const bool may_need_one = plan_.network_cards != 1 || plan_.has_efa || plan_.is_capacity_block;
  if (!instance_.has_stand_in && may_need_one && !instance_.volume.empty() && instance_.is_parked() &&
      !instances_sharing(client(), instance_.volume).empty())
    update([](Ec2Record& machine) { machine.instance.has_stand_in = true; });
  return instance_.has_stand_in;
}

void Ec2Machine::terminate() {
  Backoff backoff(300ms, 3s);
  for (const Instant give_up_at = now() + kConsistencyWindow + 1min;; pause(backoff.next(), context_.cancel_check)) {
    const std::optional<aws::StateChange> change = aws::terminate_instance(client(), instance_.id);
    if (change && is_one_of(change->current, {"shutting-down", "terminated"})) {
      if (is_one_of(change->previous, {"stopped", "terminated"})) machine_.bill.close_unseen(now());
      return record_end_of_compute(change->current);
    }
    if (!change && observe() == Presence::kGone) return;
    if (now() > give_up_at) throw Error("AWS does not show it as shutting down");
  }
}

void Ec2Machine::delete_once_unused(const std::string& what, const std::function<aws::Deletion()>& try_deleting) {
  Backoff backoff(500ms, 4s);
  for (const Instant give_up_at = now() + 20min;; pause(backoff.next(), context_.cancel_check)) {
    const aws::Deletion result = try_deleting();
    const bool may_be_new =
        !instance_.group_ready && now() < instance_.group_asked_at.value_or(Instant()) + kGroupConsistencyWindow;
    if (result == aws::Deletion::kDeleted || (result == aws::Deletion::kNotFound && !may_be_new)) return;
    if (now() > give_up_at)
      throw Error(fmt::format("{} in {} is still in use", what, plan_.region),
                  "It costs nothing. `rrun gc` tries again.");
  }
}

void Ec2Machine::clean_up() {
  if (instance_.has_stand_in) delete_loose_volumes(client(), instance_.volume);
  if (is_needed_by_other_nodes()) return;
  adopt_shared_resources();
  transport(Patience::kShort)->close_kept_connection();
  delete_groups();
  remove_tree(key_folder());
}

void Ec2Machine::delete_groups() {
  if (plan_.owns_group && instance_.group.empty() && instance_.group_asked_at) {
    try {
      ensure_group();  // as with a launch, asking again is the one way to a definite answer
    } catch (const aws::Failure& failure) {
      if (!failure.is_refusal()) throw;
    }
  }
  if (plan_.owns_group && !instance_.group.empty()) {
    delete_once_unused("security group " + instance_.group,
                       [this] { return aws::delete_group(client(), instance_.group); });
  }
  if (const std::string name = group_name(machine_.shared_id()); instance_.placement_asked)
    delete_once_unused("placement group " + name, [&] { return aws::delete_placement_group(client(), name); });
}

}  // namespace rrun::ec2
