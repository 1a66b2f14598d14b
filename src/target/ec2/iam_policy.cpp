#include "target/ec2/ec2_backend.hpp"

#include "base/codec.hpp"
#include "job/input.hpp"
#include "target/ec2/api/profile.hpp"
#include "target/ec2/plan/tagging.hpp"

namespace rrun::ec2 {
namespace {

struct PolicyScope {
  std::string region;         // gives the partition
  std::string instance_role;  // an ARN, if instances get a role
  std::string store;          // an S3 URL, if results are read from there
};

class Policy {
 public:
  explicit Policy(std::string partition) : partition_(std::move(partition)) {}

  // An action without a service is EC2's. A resource is "*", an ARN, or an ARN from its service on.
  void allow(const char* id, Words actions, Words resources, const OrderedJson& condition = {}) {
    for (std::string& action : actions) action.insert(0, contains(action, ":") ? "" : "ec2:");
    for (std::string& resource : resources) {
      if (resource != "*" && !resource.starts_with("arn:")) resource = fmt::format("arn:{}:{}", partition_, resource);
    }
    OrderedJson statement = {{"Sid", id}, {"Effect", "Allow"}, {"Action", actions}, {"Resource", resources}};
    if (!condition.is_null()) statement["Condition"] = condition;
    statements_.push_back(statement);
  }

  [[nodiscard]] std::string text() const {
    return to_json_text(OrderedJson{{"Version", "2012-10-17"}, {"Statement", statements_}}, 2) + "\n";
  }

 private:
  std::string partition_;
  OrderedJson statements_ = OrderedJson::array();
};

OrderedJson when(const char* test, const std::string& key, const OrderedJson& value) {
  OrderedJson condition;
  condition[test][key] = value;
  return condition;
}

std::string iam_policy(const PolicyScope& scope) {
  const OrderedJson is_given_our_tag = when("Null", fmt::format("aws:RequestTag/{}", kOwnerTag), "false");
  const OrderedJson has_our_tag = when("Null", fmt::format("aws:ResourceTag/{}", kOwnerTag), "false");
  Policy policy(aws::partition_of(scope.region));
  policy.allow("Look",
               {"DescribeCapacityReservations", "DescribeImages", "DescribeInstanceConnectEndpoints",
                "DescribeInstanceTypeOfferings", "DescribeInstanceTypes", "DescribeInstances",
                "DescribePlacementGroups", "DescribeRegions", "DescribeRouteTables", "DescribeSecurityGroups",
                "DescribeSpotPriceHistory", "DescribeSubnets", "DescribeVolumes", "DescribeVolumesModifications",
                "pricing:GetProducts", "servicequotas:GetServiceQuota"},
               {"*"});
  policy.allow("FindImages", {"ssm:GetParameter"}, {"ssm:*::parameter/aws/service/*"});
  policy.allow("CreateTagged", {"RunInstances", "CreateSecurityGroup", "CreatePlacementGroup"},
               {"ec2:*:*:instance/*", "ec2:*:*:volume/*", "ec2:*:*:network-interface/*", "ec2:*:*:security-group/*",
                "ec2:*:*:placement-group/*"},
               is_given_our_tag);
  policy.allow("LaunchWith", {"RunInstances"},
               {"ec2:*::image/*", "ec2:*:*:subnet/*", "ec2:*:*:security-group/*", "ec2:*:*:placement-group/*",
                "ec2:*:*:capacity-reservation/*", "ec2:*:*:spot-instances-request/*"});
  policy.allow("CreateGroupsIn", {"CreateSecurityGroup"}, {"ec2:*:*:vpc/*"});
  policy.allow(
      "TagWhileCreating", {"CreateTags"}, {"*"},
      when("StringEquals", "ec2:CreateAction", Words{"RunInstances", "CreateSecurityGroup", "CreatePlacementGroup"}));
  policy.allow(
      "ChangeTagged",
      {"AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress", "CreateTags", "DeletePlacementGroup",
       "DeleteSecurityGroup", "DescribeInstanceAttribute", "ModifyInstanceAttribute", "ModifyInstancePlacement",
       "ModifyVolume", "RevokeSecurityGroupIngress", "StartInstances", "StopInstances", "TerminateInstances"},
      {"*"}, has_our_tag);
  policy.allow("FirstUseOfSpot", {"iam:CreateServiceLinkedRole"}, {"*"},
               when("StringEquals", "iam:AWSServiceName", "spot.amazonaws.com"));
  policy.allow("PullFromEcr",
               {"ecr:GetAuthorizationToken", "ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage",
                "ecr:GetDownloadUrlForLayer"},
               {"*"});
  policy.allow("TunnelToTagged", {"ssm:StartSession"}, {"ec2:*:*:instance/*"},
               when("Null", fmt::format("ssm:resourceTag/{}", kOwnerTag), "false"));
  policy.allow("TunnelSsh", {"ssm:StartSession"}, {"ssm:*::document/AWS-StartSSHSession"});
  policy.allow("OwnSessions", {"ssm:TerminateSession", "ssmmessages:OpenDataChannel"},
               {"ssm:*:*:session/${aws:userid}-*", "ssm:*:*:session/${aws:username}-*"});
  policy.allow("TunnelByEndpoint", {"ec2-instance-connect:OpenTunnel"}, {"ec2:*:*:instance-connect-endpoint/*"},
               when("NumericEquals", "ec2-instance-connect:remotePort", "22"));
  if (!scope.instance_role.empty()) {
    policy.allow("PassRole", {"iam:PassRole"}, {scope.instance_role},
                 when("StringLike", "iam:PassedToService", "ec2.amazonaws.com*"));
  }
  if (!scope.store.empty()) {
    const std::string place = scope.store.substr(std::string_view("s3://").size());
    policy.allow("ReadStore", {"s3:GetObject", "s3:ListBucket"},
                 {"s3:::" + place + "/*", "s3:::" + place.substr(0, place.find('/'))});
  }
  return policy.text();
}

std::string policy_for(Variables flags) {
  PolicyScope scope{flags["--region"], flags["--instance-role"], flags["--store"]};
  scope.region = scope.region.empty() ? aws::default_region(aws::load_profile("")) : aws::checked_region(scope.region);
  if (!scope.store.empty()) scope.store = checked_s3_url(scope.store);
  if (const std::string& role = scope.instance_role;
      !role.empty() && !(role.starts_with("arn:") && contains(role, ":role/"))) {
    throw Error(fmt::format("{} is not the ARN of a role", in_quotes(role)),
                "Write it like arn:aws:iam::123456789012:role/NAME.");
  }
  return iam_policy(scope);
}

}  // namespace

Tool iam_policy_tool() {
  return {"iam-policy",
          "Print the least IAM policy that rrun needs",
          {{"--region", "REGION", "For the partition of this region"},
           {"--instance-role", "ARN", "Also allow giving instances this role"},
           {"--store", "S3_URL", "Also allow reading results from there"}},
          policy_for};
}

}  // namespace rrun::ec2
