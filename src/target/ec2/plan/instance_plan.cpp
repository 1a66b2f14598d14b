#include "target/ec2/plan/instance_plan.hpp"

#include <algorithm>
#include <future>

#include "accel/vendor.hpp"
#include "base/process.hpp"
#include "job/budget.hpp"
#include "target/ec2/api/network.hpp"
#include "target/ec2/plan/families.hpp"
#include "target/ec2/plan/needs.hpp"
#include "target/ec2/plan/tagging.hpp"

namespace rrun::ec2 {
namespace {

constexpr int kDefaultDiskGib = 150;
constexpr int kMostDiskMibps = 600;  // what AWS suggests for pulling images, and the included IOPS allow

// AWS begins to terminate the instances of a Capacity Block half an hour before its end.
constexpr Seconds kOffBeforeEndOfBlock = 40min;

[[noreturn]] void refuse_type(aws::Client& client, const std::string& type) {
  if (type.starts_with("dl1.")) {
    throw Error(
        fmt::format("{} is not offered to this account in {}: AWS appears to have withdrawn it", type, client.region()),
        "Use a Gaudi host of your own with --on ssh://HOST, or another type such as p4d.24xlarge.");
  }
  throw Error(fmt::format("there is no instance type {} in {}", type, client.region()),
              suggest(type, aws::offered_types(client), "Check --on, or try another --region."));
}

Maker maker_of(const aws::InstanceType& type, const Job& job) {
  Maker maker = maker_named(type.manufacturer);
  if (!maker.ami.owners.empty() || !job.cloud.option("ami").empty()) return maker;
  throw Error(
      fmt::format("{} has {} {} devices, for which rrun knows no AMI", type.name, type.manufacturer, type.device_name),
      "Give --ami, --image and the --docker-arg that the devices need, or choose another type.");
}

aws::Image choose_image(aws::Client& client, const Job& job, const aws::InstanceType& type, const AmiSource& source) {
  if (const std::string ami = job.cloud.option("ami"); !ami.empty()) {
    const auto image = aws::find_image(client, ami);
    if (!image) {
      throw Error(fmt::format("there is no AMI {} in {}", ami, client.region()),
                  "AMI ids differ by region: check --ami and --region.");
    }
    if (image->architecture != type.architecture) {
      throw Error(
          fmt::format("{} is for {}, and {} is {}", image->id, image->architecture, type.name, type.architecture),
          "Choose an AMI and a type of one architecture.");
    }
    return *image;
  }
  const auto filled = [&](const std::string& pattern) {
    return replace_all(replace_all(pattern, "{arch}", type.architecture), "{debian_arch}",
                       type.architecture == "x86_64" ? "amd64" : type.architecture);
  };
  const auto id = source.parameter.empty() ? std::nullopt : aws::public_parameter(client, filled(source.parameter));
  auto image = id ? aws::find_image(client, *id) : std::nullopt;
  if (!image) image = aws::newest_image(client, source.owners, filled(source.name_pattern), type.architecture);
  if (!image) {
    throw Error(fmt::format("found no AMI for {} in {}: none is named {}", type.name, client.region(),
                            in_quotes(filled(source.name_pattern))),
                "Give one with --ami.");
  }
  return *image;
}

struct Network {
  std::vector<aws::Subnet> subnets;
  bool is_public = true;
};

Network choose_network(aws::Client& client, const CloudOptions& options) {
  const std::string named = options.option("subnet");
  const std::string group = options.option("security_group");
  std::vector<aws::Subnet> subnets;
  if (named.empty()) {
    subnets = aws::default_subnets(client);
    if (subnets.empty())
      throw Error(fmt::format("{} has no default VPC", client.region()), "Name a subnet with --subnet.");
  } else if (const auto subnet = aws::find_subnet(client, named)) {
    subnets = {*subnet};
  } else {
    throw Error(fmt::format("there is no subnet {} in {}", named, client.region()), "Check --subnet and --region.");
  }
  const std::string vpc = subnets.front().vpc;
  if (!group.empty() && aws::find_groups(client, {{"group-id", {group}}, {"vpc-id", {vpc}}}).empty()) {
    throw Error(fmt::format("there is no security group {} in {} ({})", group, vpc, client.region()),
                "Give a --security-group and a --subnet of one VPC.");
  }
  const std::vector<aws::Subnet> routed = aws::public_subnets(client, subnets);
  if (routed.empty() && options.option("tunnel").empty()) {
    if (subnets.front().blocks_public_access) {
      throw Error(
          fmt::format("VPC Block Public Access is on for {}, so SSH could not reach the instance", subnets.front().id),
          "Name a --subnet that is excluded from it, or use --tunnel ssm or eice.");
    }
    throw Error(fmt::format("{} has no route to the internet, so SSH could not reach the instance",
                            named.empty() ? "the default VPC of " + client.region() : named),
                "Name a --subnet whose route table leads to an internet gateway, or use --tunnel ssm or eice.");
  }
  return {routed.empty() ? subnets : routed, !routed.empty()};
}

void require_tunnel_programs(const std::string& tunnel) {
  for (const std::string program : {"aws", "session-manager-plugin"}) {
    const bool is_needed = tunnel == "ssm" || (tunnel == "eice" && program == "aws");
    if (is_needed && !is_installed(program)) {
      throw Error(
          fmt::format("--tunnel {} needs the program {}, which is not in PATH", tunnel, program),
          program == "aws" ? "Install the AWS CLI version 2." : "Install the AWS CLI's Session Manager plugin.");
    }
  }
}

std::string source_of_tunnel(aws::Client& client, const InstancePlan& plan) {
  if (plan.tunnel == "ssm") return {};  // the instance calls out
  if (auto group = aws::connect_endpoint_group(client, plan.vpc)) return *group;
  throw Error(
      fmt::format("{} in {} has no Instance Connect Endpoint", plan.vpc, plan.region),
      fmt::format("Make one, which is free: aws ec2 create-instance-connect-endpoint --region {} --subnet-id {}",
                  plan.region, plan.subnets.front()));
}

// Returns its zone.
std::string use_reservation(aws::Client& client, InstancePlan& plan, const std::string& id) {
  const auto reservation = aws::find_reservation(client, id);
  if (!reservation)
    throw Error(fmt::format("there is no capacity reservation {} in {}", id, plan.region),
                "Check the id and --region.");
  if (reservation->type != plan.type) {
    throw Error(fmt::format("{} is for {}, not {}", id, reservation->type, plan.type),
                fmt::format("Give --on {}.", reservation->type));
  }
  if (reservation->state != "active")
    throw Error(fmt::format("{} is {}, not active", id, reservation->state), "Launch once it is.");
  plan.capacity_reservation = id;
  plan.is_capacity_block = reservation->is_capacity_block;
  if (plan.is_capacity_block && reservation->ends_at)
    plan.ends_at = *reservation->ends_at - client.clock_offset() - kOffBeforeEndOfBlock;
  return reservation->zone;
}

void place(InstancePlan& plan, const Network& network, const Words& zones) {
  std::vector<aws::Subnet> subnets = network.subnets;
  std::ranges::stable_sort(subnets, {}, [&](const aws::Subnet& subnet) {
    return plan.spot_hourly_usd.contains(subnet.zone) ? plan.spot_hourly_usd.at(subnet.zone) : kForever.count();
  });
  plan.vpc = subnets.front().vpc;
  plan.has_public_address = network.is_public;
  for (const aws::Subnet& subnet : subnets) {
    if (!has(zones, subnet.zone)) continue;
    plan.subnets.push_back(subnet.id);
    plan.zones.push_back(subnet.zone);
  }
  if (plan.subnets.empty()) {
    throw Error(
        fmt::format("{} is not offered in {}, the zone of {}", plan.type, subnets.front().zone, subnets.front().id),
        fmt::format("Name a --subnet in one of: {}.", join(zones, ", ")));
  }
}

void set_image(InstancePlan& plan, const aws::Image& image, const CloudOptions& options) {
  if (options.disk_gib && *options.disk_gib < image.root_gib) {
    throw Error(
        fmt::format("--disk {}G is too small: the AMI {} needs {}G", *options.disk_gib, image.id, image.root_gib),
        fmt::format("Give --disk {}G or more.", image.root_gib));
  }
  const bool is_amazon_linux = contains_any(to_lower(image.name), {"amazon linux", "amzn", "al2023"});
  plan.system_image = image.id;
  plan.system_image_name = image.name;
  plan.root_device = image.root_device.empty() ? "/dev/sda1" : image.root_device;
  plan.disk_gib = options.disk_gib.value_or(std::max(kDefaultDiskGib, image.root_gib));
  for (const auto& [device, gib] : image.other_disks_gib) {
    plan.other_devices.push_back(device);
    plan.other_disks_gib += gib;
  }
  plan.kms_key = options.option("kms_key");
  plan.licence = image.licence;
  plan.is_from_marketplace = image.is_from_marketplace;
  plan.ssh_user = options.option("ssh_user");
  if (plan.ssh_user.empty()) plan.ssh_user = is_amazon_linux ? "ec2-user" : "ubuntu";
}

void set_type(InstancePlan& plan, const aws::InstanceType& type, const Job& job) {
  if (job.devices > type.devices) {
    throw Error(fmt::format("--devices {} is more than the {} of {}", *job.devices, type.devices, type.name),
                "Lower it, or choose a larger type.");
  }
  if (const Obstacle obstacle = obstacle_to(type.name, job); !obstacle.why.empty() && obstacle.is_certain)
    throw Error(obstacle.why, obstacle.cure);
  plan.type = type.name;
  plan.architecture = type.architecture;
  plan.vcpus = type.vcpus;
  plan.network_cards = type.network_cards;
  plan.device_name = type.device_name;
  plan.devices = type.devices;
  plan.nodes = job.nodes;
  plan.has_placement_group = job.nodes > 1 && !is_burstable(plan.type);  // which excludes T types
  plan.has_efa = job.nodes > 1 && type.has_efa;
  plan.first_card_lacks_efa = type.first_card_lacks_efa;
  // On a T type it would be a good part of the bill, and last only for a burst.
  if (!is_burstable(plan.type)) plan.disk_mibps = std::clamp(type.disk_mibps, kIncludedDiskMibps, kMostDiskMibps);
  plan.working_mibps = plan.disk_mibps;
  // A controller is mostly idle, and its share of a cap has to last for days.
  const bool may_slow_down = job.limits.max_cost && job.cloud.option("instance_profile") == kControllerRole;
  if (const auto share = free_share_of_processors(plan.type); share && !may_slow_down) {
    plan.free_processors = *share * plan.vcpus;
    plan.cpu_surcharge_hourly_usd = kSurchargePerProcessorHour * (plan.vcpus - *plan.free_processors);
  }
}

// Unlike NCCL, Neuron's collectives have no other way between nodes than all of the EFAs.
void require_all_efas(const InstancePlan& plan, const Job& job) {
  if (plan.vendor != "neuron" || !plan.has_efa || efa_cards_of(plan) == plan.network_cards || job.devices == 0) return;
  throw Error(fmt::format("several {} work together only through all {} of their EFAs, and AWS gives no public address "
                          "to an instance with more than one",
                          plan.type, plan.network_cards),
              "Give a private --subnet that has NAT, and --tunnel ssm or eice.");
}

}  // namespace

InstancePlan plan_instance(aws::Client& client, const aws::Identity& identity, const Job& job,
                           const std::string& type_name) {
  require_tunnel_programs(job.cloud.option("tunnel"));
  const bool owns_group = job.cloud.option("security_group").empty();
  // The user's addresses are for the way to the controller.
  const std::string given_cidr = aws::uses_instance_role() ? "" : job.cloud.option("ssh_cidr");
  const bool follows_caller = owns_group && given_cidr.empty() && job.cloud.option("tunnel").empty();

  constexpr auto kAtOnce = std::launch::async;
  auto zones = std::async(kAtOnce, [&] { return aws::zones_offering(client, type_name); });
  auto network = std::async(kAtOnce, [&] { return choose_network(client, job.cloud); });
  auto price = std::async(kAtOnce, [&] { return aws::hourly_price(client, type_name); });

  auto disk_price = std::async(kAtOnce, [&] { return aws::gp3_price_per_gib_month(client); });
  auto cidr = std::async(kAtOnce, [&] { return follows_caller ? client.public_address() + "/32" : given_cidr; });
  const auto type = aws::find_instance_type(client, type_name);
  Words offering_zones = zones.get();
  if (!type || offering_zones.empty()) refuse_type(client, type_name);
  const Maker maker = maker_of(*type, job);

  InstancePlan plan;
  plan.region = client.region();
  plan.profile = client.lasting_profile();
  plan.account = identity.account;
  plan.owner = owner_of(identity);
  if (aws::uses_instance_role()) plan.launched_by = identity.user_id;
  set_type(plan, *type, job);
  plan.vendor = vendor_by_id(maker.vendor).id;
  plan.tunnel = job.cloud.option("tunnel");
  plan.instance_profile = job.cloud.option("instance_profile");
  plan.spot = job.cloud.spot;
  plan.owns_group = owns_group;
  plan.cidr_follows_caller = follows_caller;
  set_image(plan, choose_image(client, job, *type, maker.ami), job.cloud);
  if (plan.spot && plan.licence.empty()) plan.spot_hourly_usd = aws::spot_prices_by_zone(client, type_name);
  if (!job.cloud.option("capacity_reservation").empty())
    offering_zones = {use_reservation(client, plan, job.cloud.option("capacity_reservation"))};
  if (plan.is_capacity_block) plan.has_placement_group = false;  // a block is close together already, and takes none
  place(plan, network.get(), offering_zones);
  plan.cidr = plan.tunnel.empty() ? cidr.get() : source_of_tunnel(client, plan);
  require_all_efas(plan, job);
  plan.compute_hourly_usd = plan.licence.empty() ? price.get() : aws::hourly_price(client, type_name, plan.licence);
  if (plan.is_capacity_block) plan.compute_hourly_usd = 0;  // it was paid for when it was bought
  plan.disk_usd_per_gib_month = disk_price.get().value_or(kDefaultDiskUsdPerGibMonth);
  if (const auto spot = plan.spot_hourly_usd.find(plan.zones.front()); spot != plan.spot_hourly_usd.end()) {
    plan.spot_usd = spot->second;
    plan.spot_limit_usd = spot_limit(plan, job, 0, spot->second);
  }
  return plan;
}

// As high as the cap allows, since a price that passes it ends the instance. Prices move by some percent a day.
std::optional<double> spot_limit(const InstancePlan& plan, const Job& job, double spent, double price) {
  constexpr double kLeastMargin = 1.1;
  const std::optional<double> cap = job.limits.cap_on_work();
  if (!cap || !plan.compute_hourly_usd) return std::nullopt;
  Job uncapped = job;
  uncapped.limits.max_cost.reset();
  const double hours = plan_budget(uncapped, 1.0, 0).worst_cost.value_or(kForever.count());
  const double extras = plan.disk_hourly() + plan.address_hourly() + plan.cpu_surcharge_hourly_usd;
  const double limit = std::max(kLeastMargin * price, (*cap - spent) / plan.nodes / hours - extras);
  return limit < *plan.compute_hourly_usd ? std::optional(limit) : std::nullopt;
}

aws::LaunchOrder launch_order(const InstancePlan& plan, std::size_t zone) {
  return {.type = plan.type,
          .ami = plan.system_image,
          .root_device = plan.root_device,
          .disk_gib = plan.disk_gib,
          .disk_mibps = plan.disk_mibps,
          .other_devices = plan.other_devices,
          .kms_key = plan.kms_key,
          .subnet = plan.subnets.at(zone),
          .no_cpu_surcharge = is_burstable(plan.type) && plan.cpu_surcharge_hourly_usd == 0,
          .count = plan.nodes,
          .efa_cards = efa_cards_of(plan),
          .first_card_lacks_efa = plan.first_card_lacks_efa,
          .with_public_address = plan.has_public_address,
          .instance_profile = plan.instance_profile,
          .spot = plan.spot,
          .spot_limit_usd = plan.spot_limit_usd,
          .reservation = plan.capacity_reservation,
          .is_capacity_block = plan.is_capacity_block};
}

}  // namespace rrun::ec2
