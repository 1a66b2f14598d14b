#include "target/ec2/plan/tagging.hpp"

#include "base/environment.hpp"

namespace rrun::ec2 {

std::string owner_of(const aws::Identity& identity) {
  if (const auto owner = environment_value("RRUN_OWNER")) return *owner;
  const auto session = identity.arn.rfind('/') + 1;
  const std::string name = identity.arn.substr(session);
  const bool is_made_up = name.starts_with("botocore-session-") || name.starts_with("aws-go-sdk-") ||
                          name.find_first_not_of("0123456789") == std::string::npos;
  return contains(identity.arn, ":assumed-role/") && is_made_up ? identity.arn.substr(0, session - 1) : identity.arn;
}

aws::Tags tags_for(const RunRecord& run, const Ec2Record& machine) {
  aws::Tags tags = {{"Name", "rrun " + run.job.name},
                    {kOwnerTag, machine.plan.owner},
                    {kRunTag, run.visible_id()},
                    {kMachineTag, machine.shared_id()},
                    {kNodesTag, std::to_string(machine.plan.nodes)},
                    {kNameTag, run.job.name},
                    {kUserTag, machine.plan.ssh_user},
                    {kCreatedTag, to_iso8601(run.life.created_at)}};
  constexpr std::size_t kLongestValue = 256;
  if (run.kind != RunKind::kJob) tags[kKindTag] = run.kind == RunKind::kDev ? "dev" : "sweep";
  if (!machine.plan.tunnel.empty()) tags[kTunnelTag] = machine.plan.tunnel;
  if (!run.job.store.empty() && run.job.store.size() <= kLongestValue) tags[kStoreTag] = run.job.store;
  for (const auto& [key, value] : variables_in(run.job.cloud.tags)) tags[key] = value;
  return tags;
}

}  // namespace rrun::ec2
