#include "target/kube/discovery.hpp"

#include <set>

#include "ledger/nodes.hpp"
#include "target/kube/manifests.hpp"
#include "target/kube/planning.hpp"
#include "target/kube/sighting.hpp"
#include "text/encodings.hpp"

namespace rrun::kube {
namespace {

Records reconstruct_pod(const Place& place, const std::string& launch, const Nameplate& plate, const Sighting& seen,
                        const FoundMachine& found) {
  const Instant created_at{Seconds(plate.created_at)};
  Records records{{.id = plate.run,
                   .kind = plate.kind,
                   .job = {.on = "k8s", .name = plate.name, .nodes = plate.nodes},
                   .machine_id = plate.run}};
  auto& [run, machine] = records;
  run.life = {.stage = Stage::kStarting,
              .parked = found.instance.is_parked(),
              .created_at = created_at};  // the machine knows the rest
  if (found.node > 0) run = further_node(run, found.node);
  machine.id = machine.run_id = run.id;
  machine.target = run.job.on;
  machine.remote_dir = kFolder;
  machine.node = found.node;
  if (found.node > 0) machine.lead_id = plate.run;
  if (plate.run != plate.machine) machine.keep.first_id = plate.machine;
  machine.plan = {.account = place.server,
                  .owner = plate.owner,
                  .region = place.name(),
                  .type = plate.type,
                  .vendor = plate.vendor,
                  .devices = plate.devices,
                  .disk_gib = plate.disk_gib,
                  .nodes = plate.nodes,
                  .has_public_address = false,
                  .compute_hourly_usd = 0,
                  .disk_usd_per_gib_month = 0};
  machine.plan.spot = seen.claim.is_null() && !seen.pod.is_null() && claim_of(seen.pod).is_null();
  machine.instance = found.instance;
  const Instant asked_at = parse_iso8601(text_at(seen.job, "metadata/creationTimestamp")).value_or(created_at);
  machine.instance.launch_asked_at = machine.budget_from = asked_at;

  PodRecord record{.place = place,
                   .small_pod = plate.small_pod,
                   .name = launch,
                   .job = seen.job.is_null() ? launch : name_of_object(seen.job),
                   .job_asked_at = asked_at};
  if (found.instance.is_running()) record.pod = name_of_object(seen.pod);

  record.store_in(machine);
  return records;
}

FoundMachine as_found(const Place& place, const std::string& launch, const Nameplate& plate, const Sighting& seen,
                      int node) {
  FoundMachine found{.region = place.name(),
                     .lead_id = plate.run,
                     .node = node,
                     .name = plate.name,
                     .shared_id = plate.machine,
                     .owner = plate.owner,
                     .kind = plate.kind,
                     .controller_id = plate.controller,
                     .admits_others = true};
  found.instance = {plate.nodes == 1 ? launch : fmt::format("{}-{}", launch, node), seen.state(), plate.type,
                    text_at(seen.pod, "spec/nodeName"), name_of_object(seen.claim)};
  if (!plate.whole.empty()) {
    found.whole = RunRecord{.id = plate.whole,
                            .kind = plate.whole_kind,
                            .job = {.on = "k8s", .name = plate.whole_name},
                            .machine_id = plate.whole};
    found.whole->life.created_at = Instant(Seconds(plate.created_at));
  }
  found.reconstruct = [records = reconstruct_pod(place, launch, plate, seen, found)](const CancelCheck&) {
    return records;
  };
  return found;
}

void add_launch(Discovery& found, const Place& place, const std::string& launch, const Json& objects,
                const std::string& owner) {
  std::optional<Nameplate> plate;
  for (const Json& object : objects) {
    if (const auto own = Nameplate::on(object); own && (!plate || !own->small_pod.empty())) plate = own;
  }
  if (!plate || !is_plain(launch, "-")) return;
  bool is_over = true;
  for (int node = 0; node < plate->nodes; ++node) {
    FoundMachine& machine =
        found.machines.emplace_back(as_found(place, launch, *plate, sight(objects, launch, node), node));
    machine.is_own = plate->owner == owner;
    is_over = is_over && machine.instance.is_ended();
  }
  const auto remove = [place, launch](const CancelCheck& cancel_check) {
    Kubectl(place, cancel_check)
        .run({"delete", "jobs", fmt::format("--selector={}={}", kLaunchLabel, launch), "--wait=false"});
  };
  if (is_over && plate->owner == owner && !find_in(objects, "kind", "Job").is_null())
    found.accessories.push_back({launch, "Job", plate->run, plate->machine, now(), remove});
}

Discovery search_namespace(const Place& place, const SearchScope& scope, const CancelCheck& cancel_check) {
  const Kubectl kubectl(place, cancel_check, scope.is_glance ? 4s : 20s);
  const std::string owner = owner_in(kubectl);
  std::map<std::string, Json> launches;
  for (const Json& object :
       kubectl.list(scope.all_owners ? kOwnerLabel : fmt::format("{}={}", kOwnerLabel, owner_label(owner))))
    launches[text_in(field(object, "metadata/labels"), kLaunchLabel)].push_back(object);
  Discovery found{.regions = {place.name()}};
  for (const auto& [launch, objects] : launches) add_launch(found, place, launch, objects, owner);
  return found;
}

}  // namespace

Discovery find_by_labels(const SearchScope& scope, const CancelCheck& cancel_check) {
  const bool is_named = !scope.context.empty() || !scope.name_space.empty();
  std::vector<Place> wanted;
  for (const std::string& name : scope.also_regions) {
    if (const auto cut = name.rfind('/'); cut != std::string::npos)
      wanted.push_back({name.substr(0, cut), name.substr(cut + 1)});
  }
  // Many have a kubectl for other work, whose cluster may be far away or want a login in the browser.
  const std::size_t asked_for = wanted.size() + (is_named ? 1 : 0);
  if (is_named || (!scope.is_for_listing && is_installed("kubectl")))
    wanted.push_back({scope.context, scope.name_space});
  Discovery all;
  std::set<std::string> searched;
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    try {
      const Place place = require_place(wanted[at].context, wanted[at].name_space);
      if (searched.insert(place.server + place.name_space).second)
        all.add(search_namespace(place, scope, cancel_check));
    } catch (const Error& error) {
      if (at < asked_for) all.problems.push_back({error.what(), error.cure()});
    }
  }
  return all;
}

}  // namespace rrun::kube
