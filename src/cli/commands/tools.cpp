#include "target/ec2/api/profile.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/context.hpp"
#include "cli/terminal/streams.hpp"
#include "job/input.hpp"
#include "job/values.hpp"
#include "target/ec2/iam_policy.hpp"

namespace rrun::cli {

int iam_policy_command(Context& context) {
  const Invocation& invocation = context.invocation();
  PolicyScope scope{invocation.value("--region"), invocation.value("--instance-role"), invocation.value("--store")};
  scope.region = scope.region.empty() ? aws::default_region(aws::load_profile("")) : checked::region(scope.region);
  if (!scope.store.empty()) scope.store = checked_s3_url(scope.store);
  if (const std::string& role = scope.instance_role;
      !role.empty() && !(role.starts_with("arn:") && contains(role, ":role/"))) {
    throw Error(fmt::format("{} is not the ARN of a role", in_quotes(role)),
                "Write it like arn:aws:iam::123456789012:role/NAME.");
  }
  print(iam_policy(scope));
  return 0;
}

}  // namespace rrun::cli
