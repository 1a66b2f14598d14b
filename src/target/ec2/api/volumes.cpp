#include "target/ec2/api/volumes.hpp"

namespace rrun::aws {
namespace {

Volume read_volume(const Xml& item) {
  const bool is_attached =
      is_one_of(item.text("attachmentSet/item/status"), {"attaching", "attached", "detaching", "busy"});
  return {.id = item.text("volumeId"),
          .gib = item.number("size"),
          .mibps = item.number("throughput"),
          .instance = is_attached ? item.text("attachmentSet/item/instanceId") : "",
          .is_settled =
              is_attached ? item.text("attachmentSet/item/status") == "attached" : item.text("status") == "available",
          .kms_key = item.text("kmsKeyId"),
          .tags = read_tags(item)};
}

void wait_for_volume(Client& client, const std::string& id, const std::string& instance) {
  for (const Instant give_up_at = now() + 5min; now() < give_up_at; pause(500ms, client.cancel_check())) {
    if (const Volume volume = describe_volume(client, id); volume.is_settled && volume.instance == instance) return;
  }
  throw Error(fmt::format("AWS has not {} volume {}", instance.empty() ? "detached" : "attached", id), "Try again.");
}

}  // namespace

std::vector<Volume> find_volumes(Client& client, const Filters& filters) {
  return each_of(client.describe("DescribeVolumes", "volumeSet", with_filters(filters)), read_volume);
}

Volume describe_volume(Client& client, const std::string& id) {
  return read_volume(client.ec2("DescribeVolumes", {{"VolumeId.1", id}}).at("volumeSet/item"));
}

void grow_volume(Client& client, const std::string& id, int gib) {
  try {
    client.ec2("ModifyVolume", {{"VolumeId", id}, {"Size", std::to_string(gib)}});
  } catch (const Failure& failure) {
    // A repeat after a lost answer is refused, because the first request is under way.
    if (failure.code() != "IncorrectModificationState" && describe_volume(client, id).gib < gib) throw;
  }
  // The guest sees the new size from the state "optimizing" on.
  for (const Instant began_at = now(); now() < began_at + 5min; pause(500ms, client.cancel_check())) {
    const auto changes = client.describe("DescribeVolumesModifications", "volumeModificationSet", {{"VolumeId.1", id}});
    const auto is_ours = [gib](const Xml& change) { return change.number("targetSize") >= gib; };
    if (std::ranges::none_of(changes, is_ours) && now() > began_at + 15s) break;  // another change is in the way
    for (const Xml& change : changes) {
      if (is_ours(change) && is_one_of(change.text("modificationState"), {"optimizing", "completed"})) return;
    }
  }
  throw Error(fmt::format("AWS has not grown {} to {} GiB", id, gib),
              "It limits how often a volume changes: try later.");
}

void set_throughput(Client& client, const std::string& id, int mibps) {
  if (describe_volume(client, id).mibps != mibps)
    client.ec2("ModifyVolume", {{"VolumeId", id}, {"Throughput", std::to_string(mibps)}});
}

void detach_volume(Client& client, const std::string& id) {
  if (const Volume volume = describe_volume(client, id); !volume.instance.empty() && volume.is_settled) {
    try {
      client.ec2("DetachVolume", {{"VolumeId", id}, {"InstanceId", volume.instance}});
    } catch (const Failure& failure) {
      if (failure.code() != "IncorrectState") throw;  // as after a lost answer
    }
  }
  wait_for_volume(client, id, "");
}

void attach_volume(Client& client, const std::string& id, const std::string& instance, const std::string& device) {
  try {
    if (describe_volume(client, id).instance != instance)
      client.ec2("AttachVolume", {{"VolumeId", id}, {"InstanceId", instance}, {"Device", device}});
  } catch (const Failure&) {
    if (describe_volume(client, id).instance != instance) throw;
  }
  wait_for_volume(client, id, instance);
  client.ec2("ModifyInstanceAttribute",
             {{"InstanceId", instance},
              {"BlockDeviceMapping.1.DeviceName", device},
              {"BlockDeviceMapping.1.Ebs.DeleteOnTermination", "true"}},
             {"InvalidInstanceAttributeValue"});
}

Deletion delete_volume(Client& client, const std::string& id) {
  return try_deleting(client, "DeleteVolume", {{"VolumeId", id}}, "InvalidVolume.NotFound", "VolumeInUse", [&] {
    return !find_volumes(client, {{"volume-id", {id}}}).empty();
  });
}

}  // namespace rrun::aws
