// The instance of --controller ec2, and what any controller needs to launch instances.

#include "target/ec2/ec2_backend.hpp"

#include "target/ec2/api/credentials.hpp"
#include "target/ec2/plan/tagging.hpp"
#include "transport/agents.hpp"

namespace rrun::ec2 {

void choose_controller(Job& controller, const Job& work) {
  for (const char* key : {"tunnel", "security_group"}) {
    if (work.cloud.option(key).empty()) continue;
    throw Error(fmt::format("--controller ec2 reaches instances by their public addresses, through security groups of "
                            "its own, so it cannot work with --{}",
                            replace_all(key, "_", "-")),
                "Use a host in that network: --controller ssh://HOST.");
  }
  if (const std::string role = work.cloud.option("instance_profile");
      !role.empty() && role.substr(role.rfind('/') + 1) != kWorkerRole) {
    throw Error(
        fmt::format("--controller ec2 can give instances only the role {}", kWorkerRole),
        fmt::format("Attach the policy that the job needs to that role, and give --instance-profile {}.", kWorkerRole));
  }
  // The smallest type with memory for the supervisors of a large sweep.
  controller.on = has(embedded_controllers(), "x86_64", &AgentProgram::architecture) ? "t3.small" : "t4g.small";
  controller.cloud = {work.cloud.region.substr(0, work.cloud.region.find(',')), work.cloud.profile, work.cloud.disk_gib,
                      work.cloud.tags};
  controller.cloud.set("instance_profile", kControllerRole);
  for (const char* key : {"subnet", "ssh_cidr", "kms_key"}) controller.cloud.set(key, work.cloud.option(key));
}

Variables variables_for_controller(const MachineRecord& planned, bool is_instance) {
  const InstancePlan plan = Ec2Record::of(planned).plan;
  Variables variables = {{"RRUN_OWNER", plan.owner}, {"AWS_REGION", plan.region}, {"AWS_DEFAULT_REGION", plan.region}};
  if (is_instance) variables[aws::kUseInstanceRole] = "1";
  // It has to speak to the same AWS as this computer.
  if (const std::string url = aws::load_profile(plan.profile).value("endpoint_url"); !url.empty())
    variables["AWS_ENDPOINT_URL"] = url;
  for (const auto& [name, value] : current_environment()) {
    if (name.starts_with("AWS_ENDPOINT_URL") || name == "RRUN_PUBLIC_IP_URL") variables[name] = value;
  }
  return variables;
}

}  // namespace rrun::ec2
