#include "target/ec2/ec2_backend.hpp"

#include <fmt/core.h>
#include <future>
#include <set>

#include "base/units.hpp"
#include "ledger/nodes.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/credentials.hpp"
#include "target/ec2/api/instances.hpp"
#include "target/ec2/api/network.hpp"
#include "target/ec2/api/volumes.hpp"
#include "target/ec2/instance/stand_in.hpp"
#include "target/ec2/plan/tagging.hpp"
#include "text/encodings.hpp"

namespace rrun::ec2 {
namespace {

struct Place {
  std::string region;
  std::string profile;
  std::string account;
  std::string owner;
  bool all_owners = false;
  bool is_glance = false;

  [[nodiscard]] aws::ClientOptions client_options(const CancelCheck& cancel_check) const {
    return {region, profile, is_glance ? 0s : aws::ClientOptions().patience, cancel_check};
  }
};

// A filter reads * and ? in the owner's name as wildcards, so the match is checked once more.
bool is_ours(const aws::Tags& tags, const Place& place) {
  return tags.contains(kOwnerTag) && (place.all_owners || tags.at(kOwnerTag) == place.owner) &&
         is_plain(value_in(tags, kRunTag), "-") && is_plain(value_in(tags, kMachineTag), "-");
}

MachineState state_of(const aws::Instance& instance) {
  return {instance.id, instance.state, instance.type, instance.address, volume_of(instance)};
}

int node_of(const aws::Instance& instance) {
  return static_cast<int>(parse_number(value_in(instance.tags, kNodeTag)).value_or(instance.launch_index));
}

InstancePlan plan_of(aws::Client& client, const Place& place, const aws::Instance& instance) {
  InstancePlan plan;
  plan.region = place.region;
  plan.profile = place.profile;
  plan.account = place.account;
  plan.owner = value_in(instance.tags, kOwnerTag);
  plan.type = instance.type;
  plan.architecture = instance.architecture;
  if (const auto type = aws::find_instance_type(client, instance.type)) plan.network_cards = type->network_cards;
  if (!volume_of(instance).empty()) {
    const aws::Volume root = aws::describe_volume(client, volume_of(instance));
    plan.disk_gib = root.gib;
    plan.disk_mibps = std::max(root.mibps, kIncludedDiskMibps);
    plan.kms_key = root.kms_key;
  }
  for (const std::string& id : instance.other_volumes) plan.other_disks_gib += aws::describe_volume(client, id).gib;
  plan.is_capacity_block = instance.is_in_capacity_block;
  plan.licence = instance.licence;
  plan.spot = instance.is_spot;
  plan.compute_hourly_usd = plan.is_capacity_block ? 0.0 : aws::hourly_price(client, instance.type, plan.licence);
  plan.ssh_user = value_in(instance.tags, kUserTag);
  plan.nodes = static_cast<int>(parse_number(value_in(instance.tags, kNodesTag)).value_or(1));
  if (const std::string tunnel = value_in(instance.tags, kTunnelTag); is_one_of(tunnel, {"ssm", "eice"}))
    plan.tunnel = tunnel;
  return plan;
}

Records reconstruct(const Place& place, const aws::Instance& instance, const CancelCheck& cancel_check) {
  const auto tag = [&](const char* key) { return value_in(instance.tags, key); };
  const Instant created_at = parse_iso8601(tag(kCreatedTag)).value_or(now());
  aws::Client client(place.client_options(cancel_check));

  Ec2Record machine;
  machine.id = machine.run_id = tag(kRunTag);
  if (machine.id != tag(kMachineTag)) machine.keep.first_id = tag(kMachineTag);
  machine.target = instance.type;
  machine.plan = plan_of(client, place, instance);
  static_cast<MachineState&>(machine.instance) = state_of(instance);
  machine.instance.launch_asked_at = machine.budget_from = instance.started_at.value_or(created_at);
  machine.instance.placement_asked = machine.plan.nodes > 1;
  machine.instance.group_ready = true;
  for (const aws::SecurityGroup& group : instance.groups) {
    if (group.name == group_name(machine.shared_id())) machine.instance.group = group.id;
  }
  machine.plan.owns_group = !machine.instance.group.empty();
  machine.plan.cidr_follows_caller =
      machine.plan.owns_group && machine.plan.tunnel.empty() && tag(kFixedCidrTag).empty();
  machine.instance.host_key = host_key_in(instance.tags);
  machine.instance.has_stand_in = instance.tags.contains(kVolumeTag);

  machine.bill.open(Charge::Kind::kDisk, machine.plan.disk_hourly(), created_at);
  machine.bill.open(Charge::Kind::kCompute, machine.plan.compute_hourly_usd, machine.budget_from);
  machine.bill.open(Charge::Kind::kAddress, kAddressHourlyUsd, machine.budget_from);
  if (machine.instance.is_parked()) machine.bill.close_unseen(now());

  // The machine knows the rest, and whether the job ever started.
  RunRecord run;
  run.id = run.machine_id = machine.id;
  run.job = {.on = instance.type, .name = tag(kNameTag), .nodes = machine.plan.nodes};
  run.life = {.stage = Stage::kStarting, .parked = machine.instance.is_parked(), .created_at = created_at};
  run.kind = kind_in(instance.tags);
  run.job.cloud = {.profile = place.profile, .spot = instance.is_spot};
  if (tag(kStoreTag).starts_with("s3://")) run.job.store = tag(kStoreTag);
  if (node_of(instance) > 0) {
    run = further_node(run, node_of(instance));
    machine.lead_id = machine.id;
    machine.node = node_of(instance);
    machine.id = machine.run_id = run.id;
  }
  return {run, machine.general()};
}

// Deleting one waits for an instance that is still shutting down.
Accessory as_accessory(const Place& place, const std::string& id, const std::string& kind, const aws::Tags& tags,
                       aws::Deletion (*try_deleting)(aws::Client&, const std::string&)) {
  const auto remove = [=](const CancelCheck& cancel_check) {
    aws::Client client(place.client_options(cancel_check));
    Backoff backoff(500ms, 4s);
    for (const Instant give_up_at = now() + 5min; try_deleting(client, id) == aws::Deletion::kInUse;) {
      if (now() > give_up_at)
        throw Error(fmt::format("{} {} in {} is still in use", kind, id, place.region), "It costs nothing.");
      pause(backoff.next(), cancel_check);
    }
  };
  const Instant created_at = parse_iso8601(value_in(tags, kCreatedTag)).value_or(Instant());
  return {id, kind, tags.at(kRunTag), tags.at(kMachineTag), created_at + 3 * kConsistencyWindow, remove};
}

// A stand-in's first one is worthless. Any other may hold results, so it is only named.
void add_loose_volume(Discovery& found, const Place& place, const aws::Volume& volume) {
  if (volume.tags.contains(kStandsForTag))
    return found.accessories.push_back(as_accessory(place, volume.id, "volume", volume.tags, aws::delete_volume));
  const auto may_get_it = [&](const FoundMachine& each) {
    return each.shared_id == volume.tags.at(kMachineTag) && each.instance.state != "terminated";
  };
  if (std::ranges::any_of(found.machines, may_get_it)) return;
  found.problems.push_back(
      {fmt::format("volume {} of run {} in {} has outlasted its instance, and its {}G are still billed", volume.id,
                   volume.tags.at(kRunTag), place.region, volume.gib),
       fmt::format("Attach it to an instance to read it, or: aws ec2 delete-volume --region {} --volume-id {}",
                   place.region, volume.id)});
}

Discovery search(const Place& place, const CancelCheck& cancel_check) try {
  aws::Client client(place.client_options(cancel_check));
  const aws::Filters ours = {{fmt::format("tag:{}", kOwnerTag), {place.all_owners ? "*" : place.owner}}};
  Discovery found{.regions = {place.region}};
  const std::vector<aws::Instance> instances = aws::find_instances(client, ours);
  for (const aws::Instance& instance : instances) {
    if (!is_ours(instance.tags, place) || !speaks_for_its_volume(instance, instances)) continue;
    found.machines.push_back(
        {state_of(instance), place.region, instance.tags.at(kRunTag), node_of(instance),
         value_in(instance.tags, kNameTag), instance.tags.at(kMachineTag), instance.tags.at(kOwnerTag),
         instance.tags.at(kOwnerTag) == place.owner, kind_in(instance.tags), whole_in(instance.tags),
         value_in(instance.tags, kControllerTag), !host_key_in(instance.tags).empty(),
         [place, instance](const CancelCheck& check) { return reconstruct(place, instance, check); }});
  }
  if (place.is_glance || place.all_owners) return found;
  for (const aws::SecurityGroup& group : aws::find_groups(client, ours)) {
    if (is_ours(group.tags, place))
      found.accessories.push_back(as_accessory(place, group.id, "security group", group.tags, aws::delete_group));
  }
  for (const auto& [name, tags] : aws::find_placement_groups(client, ours)) {
    if (is_ours(tags, place))
      found.accessories.push_back(as_accessory(place, name, "placement group", tags, aws::delete_placement_group));
  }
  for (const aws::Volume& volume : aws::find_volumes(client, ours)) {
    if (volume.instance.empty() && volume.is_settled && is_ours(volume.tags, place))
      add_loose_volume(found, place, volume);
  }
  return found;
} catch (const Error& error) {
  return {.problems = {{error.what(), error.cure()}}};
}

std::vector<Place> places_in(const SearchScope& scope, const CancelCheck& cancel_check) {
  std::string home = scope.region.empty() ? aws::default_region(aws::load_profile(scope.profile)) : scope.region;
  if (home.empty() && !scope.also_regions.empty()) home = scope.also_regions.front();
  if (home.empty() && scope.all_regions) home = "us-east-1";
  if (home.empty() && scope.profile.empty()) return {};

  aws::Client client(
      Place{.region = home, .profile = scope.profile, .is_glance = scope.is_glance}.client_options(cancel_check));
  const aws::Identity identity = aws::caller_identity(client);
  Words regions = scope.all_regions ? aws::enabled_regions(client) : scope.also_regions;
  regions.push_back(client.region());

  std::vector<Place> places;
  for (const std::string& region : std::set(regions.begin(), regions.end()))
    places.push_back(
        {region, client.lasting_profile(), identity.account, owner_of(identity), scope.all_owners, scope.is_glance});
  return places;
}

}  // namespace

Discovery find_by_tags(const SearchScope& scope, const CancelCheck& cancel_check) try {
  std::vector<std::future<Discovery>> searches;
  for (const Place& place : places_in(scope, cancel_check))
    searches.push_back(std::async(std::launch::async, search, place, cancel_check));
  Discovery all;
  for (auto& pending : searches) all.add(pending.get());
  return all;
} catch (const Error& error) {
  const bool was_asked_for = !scope.region.empty() || !scope.profile.empty() || scope.all_regions;
  if (!was_asked_for && dynamic_cast<const aws::NoCredentials*>(&error) != nullptr) return {};
  return {.problems = {{error.what(), error.cure()}}};
}

}  // namespace rrun::ec2
