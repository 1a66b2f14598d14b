#include "target/ec2/plan/alternatives.hpp"

#include <algorithm>
#include <atomic>
#include <span>

#include "base/parallel.hpp"
#include "base/units.hpp"
#include "target/ec2/plan/families.hpp"
#include "target/ec2/plan/instance_plan.hpp"
#include "target/ec2/plan/prices.hpp"
#include "text/table.hpp"

namespace rrun::ec2 {
namespace {

// Nobody who asks for one GPU means to fall back on eight.
constexpr double kDearestFit = 2;
constexpr std::size_t kMostFits = 8;

struct Candidate {
  std::string region;
  std::string type;

  bool operator==(const Candidate&) const = default;
};

void add_fits(std::vector<Candidate>& candidates, std::vector<PricedType> offers, bool spot) {
  offers.resize(std::min(offers.size(), kMostFits));
  for (const PricedType& offer : offers) {
    const PricedType& best = offers.front();
    const bool is_near =
        offer.price(spot) <= kDearestFit * best.price(spot) && (best.hourly_usd || offer.type.name == best.type.name);
    if (is_near) add_once(candidates, {offer.region, offer.type.name});
  }
}

// Named types go region by region. The fits of a need go by price, wherever they are.
std::vector<Candidate> list_candidates(const Job& job, const Caller& caller, const Home& home,
                                       std::vector<Refusal>& ruled_out, const CancelCheck& cancel_check) {
  std::vector<Candidate> candidates;
  for (const std::string& region : caller.regions) {
    for (const std::string& wish : split(job.on, ',')) {
      if (!is_need(wish)) {
        add_once(candidates, {region, wish});
      } else if (region == caller.regions.front()) {
        const PriceQuery query{caller.regions, job.cloud.profile, caller.identity.account, parse_need(wish),
                               job.cloud.spot};
        const std::vector<PricedType> offers = find_prices(query, home.cache(), cancel_check);
        const auto works = [&job](const PricedType& offer) { return obstacle_to(offer.type.name, job).why.empty(); };
        add_fits(candidates, those_of(offers, works), job.cloud.spot);
        if (!offers.empty() && std::ranges::none_of(offers, works)) {
          const Obstacle obstacle = obstacle_to(offers.front().type.name, job);
          ruled_out.push_back({offers.front().region, offers.front().type.name, "", obstacle.why, obstacle.cure});
        }
        if (!offers.empty()) continue;
        const std::string regions = join(caller.regions, ", ");
        ruled_out.push_back({regions, wish, "", fmt::format("no instance type in {} has {}", regions, wish),
                             "`rrun offers` lists what there is."});
      }
    }
  }
  return candidates;
}

std::string price_text(const InstancePlan& plan) {
  std::string on_demand =
      plan.compute_hourly_usd ? fmt::format("${:.6g}/h", *plan.compute_hourly_usd) : "price unknown";
  const auto spot = plan.spot_hourly_usd.find(plan.zones.front());
  if (plan.is_capacity_block) return "prepaid with its Capacity Block";
  if (!plan.spot) return on_demand + (plan.licence.empty() ? "" : " with the AMI's licence");
  return spot == plan.spot_hourly_usd.end() ? "spot, at most " + on_demand
                                            : fmt::format("spot at ${:.6g}/h (on demand {})", spot->second, on_demand);
}

std::string disks_text(const InstancePlan& plan) {
  return fmt::format("a {}G disk{}{}", plan.disk_gib,
                     plan.disk_mibps > kIncludedDiskMibps ? fmt::format(" at {} MiB/s", plan.disk_mibps) : "",
                     plan.other_disks_gib > 0 ? fmt::format(", the AMI's further {}G", plan.other_disks_gib) : "");
}

Words surplus_warnings(const std::string& target, const InstancePlan& plan) {
  int wanted = 0;
  for (const std::string& wish : split(target, ',')) {
    if (wish == plan.type) return {};
    if (is_need(wish) && parse_need(wish).device != "cpu") wanted = std::max(wanted, parse_need(wish).count);
  }
  if (wanted == 0 || plan.devices <= wanted) return {};
  return {
      fmt::format("You asked for {}, but the cheapest fit is {}, which has {} cards. You pay for all {}: {}.\n"
                  "`rrun offers {}:{}` lists other types.",
                  count_of(static_cast<std::size_t>(wanted), "card"), plan.type, plan.devices, plan.devices,
                  price_text(plan), plan.vendor, wanted)};
}

// NCCL falls back on TCP without a word.
Words efa_warnings(const Job& job, const InstancePlan& plan) {
  if (!plan.has_efa || plan.vendor != "nvidia" || job.devices == 0) return {};
  const int all = plan.network_cards - (plan.first_card_lacks_efa ? 1 : 0);
  const int attached = efa_cards_of(plan) - (plan.first_card_lacks_efa ? 1 : 0);
  Words warnings;
  if (attached < all) {
    warnings.push_back(
        fmt::format("Each node gets {} of its {} EFAs, because AWS gives no public address to an instance with several "
                    "network cards.\n"
                    "For all of them, give a private --subnet that has NAT, and --tunnel ssm or eice.",
                    attached == 0 ? "none" : "only 1", all));
  }
  if (attached == 0 || job.image == "none" || job.brings_its_own_environment()) return warnings;
  const bool is_default = is_one_of(job.image, {"", "auto"}) && job.dockerfile.empty();
  return warnings +
         Words{fmt::format("The nodes will talk over TCP and not EFA, {} aws-ofi-nccl, NCCL's plugin for it.\n"
                           "The default AMI has that, for a job with --deps and no image, or with --image none.",
                           is_default ? "since the default image lacks" : "unless the image has")};
}

}  // namespace

Caller identify_caller(const CloudOptions& options, const CancelCheck& cancel_check) {
  Words regions = split(options.region, ',');
  aws::Client client(
      {.region = regions.empty() ? "" : regions.front(), .profile = options.profile, .cancel_check = cancel_check});
  if (regions.empty()) regions = {client.region()};
  return {aws::caller_identity(client), regions};
}

Alternatives plan_alternatives(const Job& job, const Caller& caller, const Home& home,
                               const CancelCheck& cancel_check) {
  Alternatives found;
  const std::vector<Candidate> candidates = list_candidates(job, caller, home, found.ruled_out, cancel_check);
  std::vector<InstancePlan> plans(candidates.size());
  std::vector<Problem> problems(candidates.size());
  std::atomic<std::size_t> too_dear = 0;
  std::atomic<Error::Kind> kind = Error::Kind::kLasting;
  for_each_index(candidates.size(), [&](std::size_t index) {
    try {
      aws::Client client(
          {.region = candidates[index].region, .profile = job.cloud.profile, .cancel_check = cancel_check});
      plans[index] = plan_instance(client, caller.identity, job, candidates[index].type);
      plan_budget(job, plans[index].worst_hourly_usd(), 0, plans[index].ends_at - now());
    } catch (const Error& error) {
      problems[index] = {error.what(), error.cure()};
      if (dynamic_cast<const CapTooSmall*>(&error) != nullptr) ++too_dear;
      if (error.may_pass()) kind = error.kind();
    }
  });
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    const Problem& problem = problems[index];
    if (problem)
      found.ruled_out.push_back({candidates[index].region, candidates[index].type, "", problem.message, problem.cure});
    if (!problem) found.plans.push_back(plans[index]);
  }
  for (Refusal& refusal : found.ruled_out) refusal.is_from_planning = true;
  if (!found.plans.empty()) return found;
  const Error failure = nothing_launched(job.on, found.ruled_out);
  if (too_dear > 0) throw CapTooSmall(failure.what(), failure.cure());
  throw Error(failure.what(), failure.cure(), kind);
}

Refusal refusal_for(const InstancePlan& plan, const std::string& zone, const aws::Failure& failure) {
  Refusal refusal{plan.region, plan.type, "", failure.what(), failure.cure()};
  if (failure.reaction() == aws::Reaction::kNextZone) {
    refusal.zone = zone;
    refusal.why = failure.code();
    refusal.cure = "Try --wait-for-capacity 1h, or name more types and regions: --on TYPE,TYPE --region REGION,REGION.";
    refusal.may_pass = failure.code() != "Unsupported";
  } else if (failure.code() == "PendingVerification") {
    refusal.may_pass = true;
  } else if (is_one_of(failure.code(), {"VcpuLimitExceeded", "MaxSpotInstanceCountExceeded"})) {
    const aws::Quota quota = aws::vcpu_quota(plan.type, plan.spot);
    refusal.quota = quota.code;
    refusal.vcpus = plan.vcpus * plan.nodes;
    refusal.why = fmt::format("the {} vCPU quota \"{}\" ({}) in {} is too low for {}, which needs {} vCPUs ({})",
                              plan.spot ? "spot" : "on-demand", quota.name, quota.code, plan.region, plan.type,
                              refusal.vcpus, failure.code());
    refusal.cure = aws::quota_cure(quota, plan.region);
  }
  return refusal;
}

bool is_ruled_out(const InstancePlan& plan, const std::vector<Refusal>& refusals) {
  return std::ranges::any_of(refusals, [&](const Refusal& refusal) {
    return refusal.region == plan.region && refusal.quota == aws::vcpu_quota(plan.type, plan.spot).code &&
           refusal.vcpus <= plan.vcpus * plan.nodes;
  });
}

Error nothing_launched(const std::string& target, const std::vector<Refusal>& refusals) {
  if (refusals.size() == 1 && refusals.front().zone.empty()) return Error(refusals.front().why, refusals.front().cure);
  std::vector<Words> rows = {{"REGION", "TYPE", "ZONE", "WHY"}};
  Words cures;
  for (const Refusal& refusal : refusals) {
    rows.push_back({refusal.region, refusal.type, refusal.zone.empty() ? "all" : refusal.zone, refusal.why});
    add_once(cures, refusal.cure);
  }
  const bool is_full =
      std::ranges::all_of(refusals, [](const Refusal& each) { return each.may_pass && !each.zone.empty(); });
  const std::string what = is_full ? "AWS has no " + target + " to spare" : "no " + target + " can be launched";
  return Error(fmt::format("{}:\n{}", what, trim(format_table(rows))), join(cures, "\n"));
}

Words describe(const Ec2Record& machine) {
  const InstancePlan& plan = machine.plan;
  const std::string devices = plan.devices > 0 ? fmt::format(" ({} x {})", plan.devices, plan.device_name) : "";
  Words lines = {fmt::format(
      "{}{}{} in {}: {}, plus {}/h for {}{}", plan.nodes > 1 ? fmt::format("Each of {} nodes is a ", plan.nodes) : "",
      plan.type, devices, plan.region, price_text(plan), format_usd(plan.disk_hourly() + plan.address_hourly()),
      disks_text(plan), plan.has_public_address ? " and the address" : "")};
  if (plan.spot_limit_usd) {
    lines.push_back(fmt::format("AWS takes it back if the spot price passes ${:.4g}/h, and a cap is counted at that",
                                *plan.spot_limit_usd));
  }
  if (plan.cpu_surcharge_hourly_usd > 0)
    lines.push_back(fmt::format("Busy processors cost up to {}/h more", format_usd(plan.cpu_surcharge_hourly_usd)));
  Words others;
  for (const InstancePlan& other : std::span(machine.alternatives).subspan(1))
    others.push_back(fmt::format("{} in {} ({})", other.type, other.region, price_text(other)));
  if (!others.empty()) lines.push_back("If there is none: " + join(others, ", "));
  for (const Refusal& refusal : machine.refusals)
    lines.push_back(fmt::format("Not {} in {}: {}", refusal.type, refusal.region, refusal.why));
  return lines;
}

Words warnings_for(const Job& job, const InstancePlan& plan) {
  Words warnings = surplus_warnings(job.on, plan) + efa_warnings(job, plan);
  if (const Obstacle obstacle = obstacle_to(plan.type, job); !obstacle.why.empty())
    warnings.push_back(fmt::format("T{}.\n{}", obstacle.why.substr(1), obstacle.cure));
  if (plan.is_from_marketplace) {
    warnings.push_back(fmt::format("{} is from the AWS Marketplace. Its seller's fee is in no price, bill or cap here.",
                                   plan.system_image));
  }
  return warnings;
}

Words fine_print(const Ec2Record& machine) {
  const InstancePlan& plan = machine.plan;
  return {fmt::format("AMI: {} ({})", plan.system_image, printable(plan.system_image_name)),
          "SSH: " + (!plan.tunnel.empty() ? "through " + plan.tunnel
                     : plan.owns_group    ? "from " + plan.cidr
                                          : "as " + machine.instance.group + " allows")};
}

}  // namespace rrun::ec2
