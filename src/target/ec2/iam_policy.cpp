#include "target/ec2/ec2_backend.hpp"

#include "base/codec.hpp"
#include "job/input.hpp"
#include "target/ec2/api/profile.hpp"
#include "target/ec2/policies.hpp"

namespace rrun::ec2 {
namespace {

std::string policy_for(Variables flags) {
  const std::string region =
      flags["--region"].empty() ? aws::default_region(aws::load_profile("")) : aws::checked_region(flags["--region"]);
  const std::string store = flags["--store"].empty() ? "" : checked_s3_url(flags["--store"]);
  const std::string& role = flags["--instance-role"];
  if (!role.empty() && !(role.starts_with("arn:") && contains(role, ":role/"))) {
    throw Error(fmt::format("{} is not the ARN of a role", in_quotes(role)),
                "Write it like arn:aws:iam::123456789012:role/NAME.");
  }
  return to_json_text(user_policy({aws::partition_of(region), role, store, flags["--owner"]}), 2) + "\n";
}

}  // namespace

Tool iam_policy_tool() {
  return {"iam-policy",
          "Print the IAM policy that rrun needs\n"
          "Create it as a managed policy, since it is too long for a user's inline one. It lets you change only what "
          "carries the tag `rrun:owner`. Three permissions are optional. Without "
          "`ssm:GetParameter` the AMI is found by its name. Without `pricing:GetProducts` the cost is unknown, and "
          "`--max-cost` is refused. Without `servicequotas:GetServiceQuota`, `rrun doctor` skips the quota.",
          {{"--region", "REGION", "Write ARNs for the partition of this region, as for GovCloud"},
           {"--instance-role", "ARN", "Also allow giving this role to instances"},
           {"--store", "S3_URL", "Also allow reading results from this store"},
           {"--owner", "NAME",
            "Allow changing only the machines of this owner, as `rrun machines --all-owners` names them"}},
          policy_for};
}

}  // namespace rrun::ec2
