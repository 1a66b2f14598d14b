#include "target/ec2/plan/refusals.hpp"

#include <algorithm>

#include "text/table.hpp"
#include "target/ec2/api/quota.hpp"

namespace rrun::ec2 {

Refusal refusal_for(const InstancePlan& plan, const std::string& zone, const aws::Failure& failure) {
  if (failure.reaction() == aws::Reaction::kNextZone) {
    return {plan.region,
            plan.type,
            zone,
            failure.code(),
            "Try --wait-for-capacity 1h, or name more types and regions: --on TYPE,TYPE --region REGION,REGION.",
            failure.code() != "Unsupported"};
  }
  if (!is_one_of(failure.code(), {"VcpuLimitExceeded", "MaxSpotInstanceCountExceeded"})) {
    return {plan.region, plan.type, "", failure.what(), failure.cure()};
  }
  const aws::Quota quota = aws::vcpu_quota(plan.type, plan.spot);
  const int vcpus = plan.vcpus * plan.nodes;
  return {plan.region,
          plan.type,
          "",
          fmt::format("the {} vCPU quota \"{}\" ({}) in {} is too low for {}, which needs {} vCPUs ({})",
                      plan.spot ? "spot" : "on-demand", quota.name, quota.code, plan.region, plan.type, vcpus,
                      failure.code()),
          aws::quota_cure(quota, plan.region),
          false,
          quota.code,
          vcpus};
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
    if (std::ranges::count(cures, refusal.cure) == 0) cures.push_back(refusal.cure);
  }
  const bool is_full = std::ranges::all_of(refusals, &Refusal::may_pass);
  return Error(fmt::format("{}:\n{}",
                           is_full ? fmt::format("AWS has no {} to spare", target)
                                   : fmt::format("no {} can be launched", target),
                           trim(format_table(rows))),
               join(cures, "\n"));
}

}  // namespace rrun::ec2
