#pragma once

#include "job/job.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/instances.hpp"
#include "target/ec2/plan/records.hpp"

namespace rrun::ec2 {

// Looks up all that a launch needs, and refuses one that cannot work. Creates nothing.
InstancePlan plan_instance(aws::Client& client, const aws::Identity& identity, const Job& job,
                           const std::string& type_name);

// The request for one of the plan's zones, less what is known only at the launch: token, group, user data and tags.
aws::LaunchOrder launch_order(const InstancePlan& plan, std::size_t zone);

// The most to pay for a spot instance that costs `price` now, so that its cap can be counted at that and not at the
// price on demand. Nothing where the cap would pay for all of --max-time anyway.
std::optional<double> spot_limit(const InstancePlan& plan, const Job& job, double spent, double price);

}  // namespace rrun::ec2
