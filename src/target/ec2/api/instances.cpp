#include "target/ec2/api/instances.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "base/text.hpp"
#include "target/ec2/api/catalog.hpp"
#include "text/encodings.hpp"

namespace rrun::aws {
namespace {

constexpr const char* kUnknownInstance = "InvalidInstanceID.NotFound";

// As in "User initiated (2026-01-31 12:00:00 GMT)".
std::optional<Instant> time_in_reason(const std::string& reason) {
  const Words words = split(reason.substr(reason.rfind('(') + 1), ' ');
  return words.size() == 3 && words[2] == "GMT)" ? parse_iso8601(words[0] + "T" + words[1] + "Z") : std::nullopt;
}

Instance read_instance(const Xml& item) {
  Instance instance{.id = item.text("instanceId"),
                    .state = item.text("instanceState/name"),
                    .state_reason = item.text("stateReason/message"),
                    .type = item.text("instanceType"),
                    .architecture = item.text("architecture"),
                    .address = item.text("ipAddress"),
                    .started_at = parse_iso8601(item.text("launchTime")),
                    .launch_index = item.number("amiLaunchIndex"),
                    .tags = read_tags(item)};
  instance.reason_code = item.text("stateReason/code");
  instance.changed_at = time_in_reason(item.text("reason"));
  instance.token = item.text("clientToken");
  instance.is_spot = item.text("instanceLifecycle") == "spot";
  instance.reservation = item.text("capacityReservationSpecification/capacityReservationTarget/capacityReservationId");
  instance.ami = item.text("imageId");
  instance.licence = licence_of(item);
  instance.root_device = item.text("rootDeviceName");
  instance.subnet = item.text("subnetId");
  instance.instance_profile = item.text("iamInstanceProfile/arn");
  for (const Xml& mapping : item.items("blockDeviceMapping")) {
    const bool is_root = mapping.text("deviceName") == instance.root_device;
    (is_root ? instance.volume : instance.other_volumes.emplace_back()) = mapping.text("ebs/volumeId");
  }
  for (const Xml& group : item.items("groupSet"))
    instance.groups.push_back({group.text("groupId"), group.text("groupName")});
  const auto ties_to_type = [](const Xml& interface) {
    return interface.text("interfaceType").starts_with("efa") || interface.number("attachment/networkCardIndex") > 0;
  };
  instance.is_in_placement_group = !trim(item.text("placement/groupName")).empty();
  instance.is_from_marketplace = !item.items("productCodes").empty();
  instance.is_in_capacity_block = item.text("instanceLifecycle") == "capacity-block";
  instance.is_tied_to_type =
      instance.is_in_capacity_block || std::ranges::any_of(item.items("networkInterfaceSet"), ties_to_type);
  return instance;
}

std::vector<Instance> describe_instances(Client& client, const Params& params) {
  std::vector<Instance> instances;
  for (const Xml& reservation : client.describe("DescribeInstances", "reservationSet", params))
    append(instances, each_of(reservation.items("instancesSet"), read_instance));
  return instances;
}

void add_interfaces(Params& params, const LaunchOrder& order) {
  for (int card = 0; card < std::max(order.efa_cards, 1); ++card) {
    const std::string prefix = fmt::format("NetworkInterface.{}.", card + 1);
    params[prefix + "DeviceIndex"] = card == 0 ? "0" : "1";
    params[prefix + "SubnetId"] = order.subnet;
    for (std::size_t number = 0; number < order.groups.size(); ++number)
      params[fmt::format("{}SecurityGroupId.{}", prefix, number + 1)] = order.groups[number];
    params[prefix + "DeleteOnTermination"] = "true";
    if (order.efa_cards > 0 && (card > 0 || !order.first_card_lacks_efa))
      params[prefix + "InterfaceType"] = card == 0 ? "efa" : "efa-only";
    if (order.efa_cards > 1) params[prefix + "NetworkCardIndex"] = std::to_string(card);
  }
  if (order.efa_cards <= 1)
    params["NetworkInterface.1.AssociatePublicIpAddress"] = order.with_public_address ? "true" : "false";
}

// Nothing that decides the bill is left to the AMI, whose further volumes would by default outlast the instance.
void add_volumes(Params& params, const LaunchOrder& order) {
  constexpr int kIncludedMibps = 125;
  int number = 0;
  for (const std::string& device : Words{order.root_device} + order.other_devices) {
    const std::string prefix = fmt::format("BlockDeviceMapping.{}.", ++number);
    params[prefix + "DeviceName"] = device;
    params[prefix + "Ebs.VolumeType"] = "gp3";
    params[prefix + "Ebs.Iops"] = "3000";
    params[prefix + "Ebs.Throughput"] = std::to_string(std::max(number == 1 ? order.disk_mibps : 0, kIncludedMibps));
    params[prefix + "Ebs.DeleteOnTermination"] = "true";
    if (number == 1 && order.disk_gib > 0) params[prefix + "Ebs.VolumeSize"] = std::to_string(order.disk_gib);
    if (!order.kms_key.empty()) params[prefix + "Ebs.Encrypted"] = "true";
    if (!is_one_of(order.kms_key, {"", kDefaultKmsKey})) params[prefix + "Ebs.KmsKeyId"] = order.kms_key;
  }
}

Params launch_params(const LaunchOrder& order) {
  Params params = {{"ClientToken", order.token},
                   {"MinCount", std::to_string(order.count)},
                   {"MaxCount", std::to_string(order.count)},
                   {"InstanceType", order.type},
                   {"ImageId", order.ami},
                   {"InstanceInitiatedShutdownBehavior", "terminate"},
                   {"UserData", to_base64(order.user_data)},
                   {"MetadataOptions.HttpEndpoint", "enabled"},  // else an account's default may keep the guard away
                   {"MetadataOptions.HttpTokens", "required"},
                   {"MetadataOptions.HttpPutResponseHopLimit", "1"}};
  add_volumes(params, order);
  add_interfaces(params, order);
  if (order.no_cpu_surcharge) params["CreditSpecification.CpuCredits"] = "standard";
  if (!order.placement_group.empty()) params["Placement.GroupName"] = order.placement_group;
  if (const std::string& profile = order.instance_profile; !profile.empty())
    params[profile.starts_with("arn:") ? "IamInstanceProfile.Arn" : "IamInstanceProfile.Name"] = profile;
  if (!order.reservation.empty())
    params["CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId"] = order.reservation;
  if (order.is_capacity_block) params["InstanceMarketOptions.MarketType"] = "capacity-block";
  if (order.spot) {  // one-time, or the request would outlive its instance
    params["InstanceMarketOptions.MarketType"] = "spot";
    params["InstanceMarketOptions.SpotOptions.SpotInstanceType"] = "one-time";
    params["InstanceMarketOptions.SpotOptions.InstanceInterruptionBehavior"] = "terminate";
    if (order.spot_limit_usd)
      params["InstanceMarketOptions.SpotOptions.MaxPrice"] = fmt::format("{:.6f}", *order.spot_limit_usd);
  }
  add_tags(params, {"instance", "volume", "network-interface"}, order.tags);
  return params;
}

void set_attribute(Client& client, const std::string& id, const std::string& attribute, const std::string& value) {
  client.ec2("ModifyInstanceAttribute", {{"InstanceId", id}, {attribute + ".Value", value}}, {kUnknownInstance});
}

}  // namespace

std::optional<Instance> find_instance(Client& client, const std::string& id) try {
  const std::vector<Instance> instances = describe_instances(client, {{"InstanceId.1", id}});
  return instances.empty() ? std::nullopt : std::optional(instances.front());
} catch (const Failure& failure) {
  if (failure.code() == kUnknownInstance) return std::nullopt;
  throw;
}

std::vector<Instance> find_instances(Client& client, const Filters& filters) {
  return describe_instances(client, with_filters(filters));
}

Words run_instances(Client& client, const LaunchOrder& order) {
  std::vector<Xml> items =
      client.ec2("RunInstances", launch_params(order), {"InvalidGroup.NotFound", "InvalidPlacementGroup.Unknown"})
          .items("instancesSet");
  std::ranges::stable_sort(items, {}, [](const Xml& item) { return item.number("amiLaunchIndex"); });
  return texts_of(items, "instanceId");
}

bool may_run_instances(Client& client, const LaunchOrder& order) {
  Params params = launch_params(order);
  std::erase_if(params, [](const auto& field) { return field.second.empty(); });
  return client.may_call("RunInstances", params);
}

void terminate_on_power_off(Client& client, const std::string& id) {
  set_attribute(client, id, "InstanceInitiatedShutdownBehavior", "terminate");
}

void stop_on_power_off(Client& client, const std::string& id) {
  Backoff backoff(200ms, 3s);
  for (const Instant give_up_at = now() + 1min; now() < give_up_at; pause(backoff.next(), client.cancel_check())) {
    set_attribute(client, id, "InstanceInitiatedShutdownBehavior", "stop");
    const Xml reply =
        client.ec2("DescribeInstanceAttribute",
                   {{"InstanceId", id}, {"Attribute", "instanceInitiatedShutdownBehavior"}}, {kUnknownInstance});
    if (reply.text("instanceInitiatedShutdownBehavior/value") == "stop") return;
  }
  throw Error(
      fmt::format("AWS does not show that {} will keep its disk when it powers off, so results could be lost", id),
      "Launch again.");
}

std::optional<StateChange> terminate_instance(Client& client, const std::string& id) try {
  const Xml item = client.ec2("TerminateInstances", {{"InstanceId.1", id}}).at("instancesSet/item");
  return StateChange{item.text("previousState/name"), item.text("currentState/name")};
} catch (const Failure& failure) {
  if (failure.code() == kUnknownInstance) return std::nullopt;
  const auto instance = failure.is_denial() ? find_instance(client, id) : std::nullopt;
  if (failure.is_denial() && (!instance || instance->is_ended() || instance->tags.empty())) return std::nullopt;
  throw;
}

void lend_access(Client& client, const std::string& id, const std::string& user, const std::string& public_key) {
  client.json("ec2-instance-connect", client.region(), "AWSEC2InstanceConnectService.SendSSHPublicKey",
              to_json_text(Json{{"InstanceId", id}, {"InstanceOSUser", user}, {"SSHPublicKey", public_key}}));
}

void stop_instance(Client& client, const std::string& id, bool by_force) {
  Params params = {{"InstanceId.1", id}};
  if (by_force) params["Force"] = "true";
  client.ec2("StopInstances", params);
}

void start_instance(Client& client, const std::string& id) { client.ec2("StartInstances", {{"InstanceId.1", id}}); }

void set_instance_type(Client& client, const std::string& id, const std::string& type) {
  set_attribute(client, id, "InstanceType", type);
}

void leave_placement_group(Client& client, const std::string& id) {
  client.ec2("ModifyInstancePlacement", {{"InstanceId", id}, {"GroupName", ""}});
}

void set_user_data(Client& client, const std::string& id, const std::string& user_data) {
  set_attribute(client, id, "UserData", to_base64(user_data));
}

void leave_reservation(Client& client, const std::string& id) {
  client.ec2("ModifyInstanceCapacityReservationAttributes",
             {{"InstanceId", id}, {"CapacityReservationSpecification.CapacityReservationPreference", "open"}});
}

}  // namespace rrun::aws
