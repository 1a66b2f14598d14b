#include "target/ec2/ec2_backend.hpp"

#include "base/process.hpp"
#include "base/units.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/credentials.hpp"
#include "target/ec2/api/network.hpp"
#include "target/ec2/plan/alternatives.hpp"
#include "target/ec2/plan/instance_plan.hpp"
#include "target/ec2/plan/tagging.hpp"

namespace rrun::ec2 {
namespace {

constexpr Seconds kWorryingOffset = 1min;

std::string check_clock(aws::Client& client) {
  const Seconds offset = client.clock_offset();
  if (std::chrono::abs(offset) < kWorryingOffset) return "agrees with AWS's";
  throw Error(fmt::format("this computer's clock is {} {}, and AWS refuses requests from 5m on",
                          format_duration(std::chrono::abs(offset)), offset > 0s ? "behind" : "ahead"),
              "Set the clock.");
}

std::string check_ssh() {
  const Finished version = run_to_end({{"ssh", "-V"}}, 10s);
  if (!version.ok() || !is_installed("ssh-keygen")) throw Error("ssh or ssh-keygen is missing", "Install OpenSSH.");
  return last_lines(version.errors, 1);
}

std::string describe_network(const InstancePlan& plan) {
  const std::string way = !plan.tunnel.empty() ? "SSH goes through " + plan.tunnel
                          : plan.owns_group    ? "SSH will be open to " + plan.cidr
                                               : "your security group has to admit SSH";
  return fmt::format("{} in {} {}; {}", count_of(plan.subnets.size(), "subnet"), plan.vpc,
                     plan.has_public_address ? "with a route to the internet"
                                             : "with no internet gateway, so images need NAT or VPC endpoints",
                     way);
}

std::string check_permissions(aws::Client& client, const Job& job, const InstancePlan& plan) {
  RunRecord run;
  run.id = "doctor";
  run.job = job;
  Ec2Record machine;
  machine.id = run.id;
  machine.plan = plan;
  aws::LaunchOrder order = launch_order(plan, 0);
  order.groups = {job.cloud.option("security_group")};
  order.tags = tags_for(run, machine);
  Words denied;
  if (plan.owns_group && !aws::may_create_group(client, group_name(run.id), plan.vpc, order.tags))
    denied.emplace_back("ec2:CreateSecurityGroup");
  if (!aws::may_run_instances(client, order)) denied.emplace_back("ec2:RunInstances");
  if (denied.empty()) return "dry runs of a launch are allowed";
  throw Error("this identity is not allowed " + join(denied, " and "),
              "Give your administrator the output of `rrun iam-policy`.");
}

std::string check_quota(aws::Client& client, const InstancePlan& plan) {
  const aws::Quota quota = aws::vcpu_quota(plan.type, plan.spot);
  const int needed = plan.vcpus * plan.nodes;
  const auto value = aws::quota_value(client, quota);
  if (!value)
    return fmt::format("unknown: AWS has no quota {} here, or servicequotas:GetServiceQuota is not allowed",
                       quota.code);
  std::string finding = fmt::format("\"{}\" ({}) in {} is {:.0f} vCPUs, and {} needs {}", quota.name, quota.code,
                                    plan.region, *value, plan.type, needed);
  if (*value < needed) throw Error(finding, aws::quota_cure(quota, plan.region));
  return finding;
}

}  // namespace

bool has_aws_settings() try {
  const aws::Profile profile = aws::load_profile("");
  return aws::uses_environment_keys(profile) || !profile.config.empty() || !profile.credentials.empty();
} catch (const Error&) {
  return true;
}

std::vector<Check> examine_account(const Job& job, const Home& home, const CancelCheck& cancel_check) {
  std::vector<Check> checks;
  const auto check = [&checks](const char* name, const std::function<std::string()>& examine) {
    checks.push_back(run_check(name, examine));
    return checks.back().passed;
  };
  check("ssh", check_ssh);
  std::optional<aws::Client> client;
  Caller caller;
  const bool is_known = check("credentials", [&] {
    const Words regions = split(job.cloud.region, ',');
    client.emplace(aws::ClientOptions{
        .region = regions.empty() ? "" : regions.front(), .profile = job.cloud.profile, .cancel_check = cancel_check});
    caller.identity = aws::caller_identity(*client);
    caller.regions = regions.empty() ? Words{client->region()} : regions;
    return fmt::format("{} in {}", printable(caller.identity.arn), client->region());
  });
  if (is_known || (client && std::chrono::abs(client->clock_offset()) >= kWorryingOffset))
    check("clock", [&] { return check_clock(*client); });
  if (!is_known) return checks;

  Alternatives found;
  check("plan", [&] {
    found = plan_alternatives(job, caller, home, cancel_check);
    return fmt::format("{} with {}", found.plans.front().type, printable(found.plans.front().system_image_name));
  });
  for (const Refusal& refusal : found.ruled_out) checks.push_back({"plan", refusal.why, false, refusal.cure});
  for (const InstancePlan& plan : found.plans) {
    aws::Client regional({.region = plan.region, .profile = job.cloud.profile, .cancel_check = cancel_check});
    check("network", [&] { return describe_network(plan); });
    check("permissions", [&] { return check_permissions(regional, job, plan); });
    check("quota", [&] { return check_quota(regional, plan); });
  }
  return checks;
}

}  // namespace rrun::ec2
