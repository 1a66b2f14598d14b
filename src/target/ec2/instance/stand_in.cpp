#include "target/ec2/instance/stand_in.hpp"

#include "target/ec2/api/volumes.hpp"
#include "target/ec2/plan/tagging.hpp"

namespace rrun::ec2 {
namespace {

aws::Filters tagged_with(const std::string& volume) { return {{fmt::format("tag:{}", kVolumeTag), {volume}}}; }

std::string launch_stand_in(aws::Client& client, const aws::Instance& own, aws::LaunchOrder order) {
  const std::string volume = volume_of(own);
  aws::change_tags(client, own.id, {{kVolumeTag, volume}});
  const std::vector<aws::Instance> earlier = aws::find_instances(client, tagged_with(volume));
  order.ami = own.ami;  // for the same way of booting
  order.root_device = own.root_device;
  order.subnet = own.subnet;
  order.groups = each_of(own.groups, &aws::SecurityGroup::id);
  order.tags = own.tags;
  std::erase_if(order.tags, [](const auto& tag) { return tag.first.starts_with("aws:"); });
  order.tags[kVolumeTag] = volume;
  order.tags[kStandsForTag] = own.id;
  order.tags[kNodeTag] = std::to_string(own.launch_index);
  // Two computers that ask within a minute get one. One that is too many ends itself, as it is never told to park.
  order.token =
      fmt::format("rrun-{}-{}-{:.0f}", own.id, those_of(earlier, is_stand_in).size(), now().time_since_epoch() / 1min);
  return aws::run_instances(client, order).at(0);
}

aws::Instance wait_until_stopped(aws::Client& client, const std::string& id) {
  bool is_told = false;
  for (const Instant give_up_at = now() + 15min; now() < give_up_at; pause(500ms, client.cancel_check())) {
    const auto instance = aws::find_instance(client, id);
    if (!instance) continue;
    if (instance->state == "stopped") return *instance;
    if (instance->is_ended())
      throw Error(fmt::format("instance {} did not start: {}", id, printable(instance->state_reason)), "Try again.");
    if (instance->state == "running" && !std::exchange(is_told, true)) aws::stop_instance(client, id, true);
  }
  throw Error(fmt::format("instance {} does not stop", id), "Try again.");
}

void wait_for(aws::Client& client, const std::string& what, const std::function<bool()>& is_so) {
  Backoff backoff(300ms, 4s);
  for (const Instant give_up_at = now() + 20min; !is_so(); pause(backoff.next(), client.cancel_check())) {
    if (now() > give_up_at) throw Error("AWS does not show " + what, "Try again.");
  }
}

// One that is attached may go with its instance instead.
void delete_when_free(aws::Client& client, const std::string& volume) {
  wait_for(client, fmt::format("volume {} as deleted", volume), [&] {
    const std::vector<aws::Volume> found = aws::find_volumes(client, {{"volume-id", {volume}}});
    return found.empty() ||
           (found.front().instance.empty() && aws::delete_volume(client, volume) != aws::Deletion::kInUse);
  });
}

}  // namespace

bool is_stand_in(const aws::Instance& instance) { return instance.tags.contains(kStandsForTag); }

std::string volume_of(const aws::Instance& instance) {
  return instance.tags.contains(kVolumeTag) ? instance.tags.at(kVolumeTag) : instance.volume;
}

bool speaks_for_its_volume(const aws::Instance& instance, const std::vector<aws::Instance>& instances) {
  const auto rank = [](const aws::Instance& each) {
    return std::tuple(!each.is_ended(), each.volume == volume_of(each), !is_stand_in(each), each.id);
  };
  return !instance.tags.contains(kVolumeTag) || std::ranges::none_of(instances, [&](const aws::Instance& other) {
    return volume_of(other) == volume_of(instance) && rank(other) > rank(instance);
  });
}

std::vector<aws::Instance> instances_sharing(aws::Client& client, const std::string& volume) {
  return those_of(aws::find_instances(client, tagged_with(volume)), std::not_fn(&aws::Instance::is_ended));
}

bool is_loose(aws::Client& client, const std::string& volume) {
  const std::vector<aws::Volume> found = aws::find_volumes(client, {{"volume-id", {volume}}});
  return !found.empty() && found.front().instance.empty() && found.front().is_settled;
}

aws::Instance ensure_stand_in(aws::Client& client, const aws::Instance& own, aws::LaunchOrder order) {
  const std::vector<aws::Instance> begun = those_of(instances_sharing(client, volume_of(own)), is_stand_in);
  return wait_until_stopped(client, begun.empty() ? launch_stand_in(client, own, std::move(order)) : begun.front().id);
}

// The instance learns to park before it gets the volume, which it would otherwise take along when it powers off.
void move_volume(aws::Client& client, const std::string& volume, const aws::Instance& to) {
  aws::stop_on_power_off(client, to.id);
  if (to.volume != volume) {
    if (!to.volume.empty()) {
      aws::detach_volume(client, to.volume);
      delete_when_free(client, to.volume);
    }
    aws::detach_volume(client, volume);
  }
  aws::attach_volume(client, volume, to.id, to.root_device);
  wait_for(client, fmt::format("volume {} on {}", volume, to.id), [&] {
    return std::ranges::all_of(instances_sharing(client, volume), [&](const aws::Instance& each) {
      return (each.id == to.id) == (each.volume == volume);
    });
  });
}

void end_stand_ins(aws::Client& client, const std::string& volume) {
  for (const aws::Instance& instance : instances_sharing(client, volume)) {
    if (is_stand_in(instance) && instance.volume != volume) aws::terminate_instance(client, instance.id);
  }
  for (const aws::Volume& spare : aws::find_volumes(client, tagged_with(volume))) {
    if (spare.instance.empty()) aws::delete_volume(client, spare.id);
  }
}

void end_all_sharing(aws::Client& client, const std::string& volume) {
  const std::vector<aws::Instance> all = instances_sharing(client, volume);
  for (const bool has_it : {false, true}) {  // in this order, so that none is found parked with its results gone
    for (const aws::Instance& instance : all) {
      if ((instance.volume == volume) == has_it) aws::terminate_instance(client, instance.id);
    }
  }
}

void delete_loose_volumes(aws::Client& client, const std::string& volume) {
  end_stand_ins(client, volume);
  delete_when_free(client, volume);
}

}  // namespace rrun::ec2
