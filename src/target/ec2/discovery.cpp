#include "target/ec2/discovery.hpp"

#include <future>
#include <set>

#include "accel/vendor.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/placement.hpp"
#include "base/units.hpp"
#include "job/input.hpp"
#include "ledger/nodes.hpp"
#include "target/ec2/plan/tagging.hpp"

namespace rrun {
namespace {

aws::ClientOptions options_for(const Place& place, const Checkpoint& checkpoint) {
  return {.region = place.region, .profile = place.profile, .checkpoint = checkpoint};
}

// A filter reads * and ? in the owner's name as wildcards, so the match is checked once more.
bool is_ours(const aws::Tags& tags, const Place& place) {
  const auto holds_id = [&](const char* key) { return tags.contains(key) && is_plain(tags.at(key), "-"); };
  return tags.contains(kOwnerTag) && tags.at(kOwnerTag) == place.owner && holds_id(kRunTag) && holds_id(kMachineTag);
}

Discovery search(const Place& place, const Checkpoint& checkpoint) try {
  aws::Client client(options_for(place, checkpoint));
  const aws::Filters ours = {{fmt::format("tag:{}", kOwnerTag), {place.owner}}};
  Discovery found{.regions = {place.region}};
  for (const aws::Instance& instance : aws::find_instances(client, ours)) {
    if (is_ours(instance.tags, place)) found.instances.push_back({place, instance});
  }
  for (const aws::SecurityGroup& group : aws::find_groups(client, ours)) {
    if (is_ours(group.tags, place)) found.groups.push_back({place, group});
  }
  for (const auto& [name, tags] : aws::find_placement_groups(client, ours)) {
    if (is_ours(tags, place)) found.groups.push_back({place, {name, name, "", tags}, true});
  }
  return found;
} catch (const Error& error) {
  return {.problems = {{error.what(), error.cure()}}};
}

std::vector<Place> places_in(const SearchScope& scope, const Checkpoint& checkpoint) {
  std::string home = scope.region.empty() ? aws::default_region(aws::load_profile(scope.profile)) : scope.region;
  if (home.empty() && !scope.also_regions.empty()) home = scope.also_regions.front();
  if (home.empty() && scope.all_regions) home = "us-east-1";
  if (home.empty() && scope.profile.empty()) return {};
  aws::Client client({.region = home, .profile = scope.profile, .checkpoint = checkpoint});
  const aws::Identity identity = aws::caller_identity(client);
  Words regions = scope.all_regions ? aws::enabled_regions(client) : scope.also_regions;
  regions.push_back(client.region());
  std::vector<Place> places;
  for (const std::string& region : std::set(regions.begin(), regions.end())) {
    places.push_back({region, client.lasting_profile(), identity.account, owner_of(identity)});
  }
  return places;
}

template <class T>
void extend(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

std::string FoundInstance::run_id() const { return node_run_id(tag(kRunTag), instance.launch_index); }

Discovery discover(const SearchScope& scope, const Checkpoint& checkpoint) try {
  std::vector<std::future<Discovery>> searches;
  for (const Place& place : places_in(scope, checkpoint))
    searches.push_back(std::async(std::launch::async, search, place, checkpoint));
  Discovery all;
  for (auto& pending : searches) {
    const Discovery found = pending.get();
    extend(all.regions, found.regions);
    extend(all.instances, found.instances);
    extend(all.groups, found.groups);
    extend(all.problems, found.problems);
  }
  return all;
} catch (const Error& error) {
  const bool was_asked_for = !scope.region.empty() || !scope.profile.empty() || scope.all_regions;
  if (!was_asked_for && dynamic_cast<const aws::NoCredentials*>(&error) != nullptr) return {};
  return {.problems = {{error.what(), error.cure()}}};
}

Adoption reconstruct(const FoundInstance& found, const Checkpoint& checkpoint) {
  aws::Client client(options_for(found.place, checkpoint));
  const aws::Instance& instance = found.instance;
  const auto type = aws::find_instance_type(client, instance.type);
  const Instant created_at = parse_iso8601(found.tag(kCreatedTag)).value_or(now());
  const Instant started_at = instance.started_at.value_or(created_at);
  const int disk_gib = instance.volume.empty() ? 0 : aws::volume_size(client, instance.volume);
  const std::optional<double> price = aws::hourly_price(client, instance.type);
  MachineRecord machine{.id = found.tag(kRunTag),
                        .run_id = found.tag(kRunTag),
                        .target = instance.type,
                        .plan = {.region = found.place.region,
                                 .profile = found.place.profile,
                                 .account = found.place.account,
                                 .owner = found.place.owner,
                                 .type = instance.type,
                                 .architecture = instance.architecture,
                                 .network_cards = type ? type->network_cards : 1,
                                 .ssh_user = found.tag(kUserTag),
                                 .disk_gib = disk_gib,
                                 .spot = instance.is_spot,
                                 .owns_group = false,
                                 .compute_hourly_usd = price},
                        .instance = {.group_ready = true,
                                     .launch_asked_at = started_at,
                                     .id = instance.id,
                                     .state = instance.state,
                                     .type = instance.type,
                                     .address = instance.address,
                                     .volume = instance.volume}};
  if (machine.id != found.tag(kMachineTag)) machine.first_id = found.tag(kMachineTag);
  machine.budget_from = started_at;
  if (is_one_of(found.tag(kTunnelTag), {"ssm", "eice"})) machine.plan.tunnel = found.tag(kTunnelTag);
  for (const aws::SecurityGroup& group : instance.groups) {
    if (group.name == group_name(machine.shared_id())) machine.instance.group = group.id;
  }
  machine.plan.owns_group = !machine.instance.group.empty();
  machine.plan.cidr_follows_caller = machine.plan.owns_group && machine.plan.tunnel.empty();
  machine.bill.open(Charge::Kind::kDisk, machine.plan.disk_hourly(), created_at);
  machine.bill.open(Charge::Kind::kCompute, machine.plan.compute_hourly_usd, started_at);
  machine.bill.open(Charge::Kind::kAddress, kAddressHourlyUsd, started_at);
  const bool parked = is_one_of(instance.state, {"stopping", "stopped"});
  if (parked) machine.bill.close_unseen(now());
  // The machine knows the rest, and whether the job ever started.
  RunRecord run{.id = machine.run_id,
                .job = {.on = instance.type, .name = found.tag(kNameTag)},
                .life = {.stage = Stage::kStarting, .parked = parked, .created_at = created_at},
                .machine_id = machine.id};
  if (found.tag(kKindTag) == "dev") run.kind = RunKind::kDev;
  if (found.tag(kKindTag) == "sweep") run.kind = RunKind::kHolder;
  if (found.tag(kStoreTag).starts_with("s3://")) run.job.store = found.tag(kStoreTag);
  run.job.nodes = machine.plan.nodes = static_cast<int>(parse_number(found.tag(kNodesTag)).value_or(1));
  machine.instance.placement_asked = machine.plan.nodes > 1;
  if (instance.launch_index == 0) return {run, machine};
  machine.lead_id = machine.id;
  machine.node = instance.launch_index;
  machine.id = machine.run_id = found.run_id();
  return {further_node(run, instance.launch_index), machine};
}

void delete_orphan_group(const FoundGroup& found, const Checkpoint& checkpoint) {
  aws::Client client(options_for(found.place, checkpoint));
  Backoff backoff(500ms, 4s);
  const auto try_deleting = found.is_placement_group ? aws::delete_placement_group : aws::delete_group;
  for (const Instant give_up_at = now() + 5min; try_deleting(client, found.group.id) == aws::Deletion::kInUse;) {
    if (now() > give_up_at) {
      throw Error(fmt::format("{} {} in {} is still in use", found.kind(), found.group.id, found.place.region),
                  "It costs nothing.");
    }
    pause(backoff.next(), checkpoint);
  }
}

}  // namespace rrun
