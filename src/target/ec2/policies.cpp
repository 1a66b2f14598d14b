#include "target/ec2/policies.hpp"

#include "target/ec2/plan/tagging.hpp"

namespace rrun::ec2 {
namespace {

class Policy {
 public:
  explicit Policy(std::string partition) : partition_(std::move(partition)) {}

  // An action without a service is EC2's. A resource is "*", an ARN, or an ARN from its service on.
  void allow(const char* id, Words actions, Words resources, const OrderedJson& condition = {}) {
    for (std::string& action : actions) action.insert(0, contains(action, ":") ? "" : "ec2:");
    for (std::string& resource : resources) {
      if (resource != "*" && !resource.starts_with("arn:")) resource = fmt::format("arn:{}:{}", partition_, resource);
    }
    OrderedJson allowed = {{"Sid", id}, {"Effect", "Allow"}, {"Action", actions}, {"Resource", resources}};
    if (!condition.is_null()) allowed["Condition"] = condition;
    statements_.push_back(std::move(allowed));
  }

  [[nodiscard]] OrderedJson document() const { return {{"Version", "2012-10-17"}, {"Statement", statements_}}; }

 private:
  std::string partition_;
  OrderedJson statements_;
};

OrderedJson when(const char* test, const std::string& key, const OrderedJson& value) {
  return {{test, {{key, value}}}};
}

// Any value will do for an empty one.
OrderedJson when_tagged(const char* source, const char* tag, const std::string& value) {
  const std::string key = fmt::format("{}/{}", source, tag);
  return value.empty() ? when("Null", key, "false") : when("StringEquals", key, value);
}

// Of what has `tag`.
void allow_launching(Policy& policy, const char* tag, const std::string& value) {
  const OrderedJson is_given_the_tag = when_tagged("aws:RequestTag", tag, value);
  const OrderedJson has_the_tag = when_tagged("aws:ResourceTag", tag, value);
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
               is_given_the_tag);
  policy.allow("LaunchWith", {"RunInstances"},
               {"ec2:*::image/*", "ec2:*:*:subnet/*", "ec2:*:*:security-group/*", "ec2:*:*:placement-group/*",
                "ec2:*:*:capacity-reservation/*", "ec2:*:*:spot-instances-request/*"});
  policy.allow("CreateGroupsIn", {"CreateSecurityGroup"}, {"ec2:*:*:vpc/*"});
  policy.allow(
      "TagWhileCreating", {"CreateTags"}, {"*"},
      when("StringEquals", "ec2:CreateAction", Words{"RunInstances", "CreateSecurityGroup", "CreatePlacementGroup"}));
  policy.allow(
      "ChangeTagged",
      {"AttachVolume", "AuthorizeSecurityGroupEgress", "AuthorizeSecurityGroupIngress", "CreateTags",
       "DeletePlacementGroup", "DeleteSecurityGroup", "DeleteVolume", "DescribeInstanceAttribute", "DetachVolume",
       "ModifyInstanceAttribute", "ModifyInstanceCapacityReservationAttributes", "ModifyInstancePlacement",
       "ModifyVolume", "RevokeSecurityGroupIngress", "StartInstances", "StopInstances", "TerminateInstances"},
      {"*"}, has_the_tag);
  policy.allow("EncryptDisks",
               {"kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext",
                "kms:ReEncryptFrom", "kms:ReEncryptTo"},
               {"*"}, when("StringLike", "kms:ViaService", "ec2.*"));
  policy.allow("FirstUseOfSpot", {"iam:CreateServiceLinkedRole"}, {"*"},
               when("StringEquals", "iam:AWSServiceName", "spot.amazonaws.com"));
  policy.allow("PullFromEcr",
               {"ecr:GetAuthorizationToken", "ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage",
                "ecr:GetDownloadUrlForLayer"},
               {"*"});
}

void allow_passing(Policy& policy, const Words& roles) {
  policy.allow("PassRole", {"iam:PassRole"}, roles, when("StringLike", "iam:PassedToService", "ec2.amazonaws.com*"));
}

// Anyone could have taken a bucket's name first, so the account is checked too.
void allow_own_bucket(Policy& policy, const std::string& account, const Words& actions) {
  const std::string bucket = "s3:::" + own_bucket(account);
  policy.allow("OwnBucket", Words{"s3:GetObject", "s3:ListBucket"} + actions, {bucket, bucket + "/*"},
               when("StringEquals", "s3:ResourceAccount", account));
}

}  // namespace

OrderedJson user_policy(const UserPolicy& wish) {
  Policy policy(wish.partition);
  const auto tagged = [&](const char* source) { return when_tagged(source, kOwnerTag, wish.owner); };
  allow_launching(policy, kOwnerTag, wish.owner);
  policy.allow("TunnelToTagged", {"ssm:StartSession"}, {"ec2:*:*:instance/*"}, tagged("ssm:resourceTag"));
  policy.allow("TunnelSsh", {"ssm:StartSession"}, {"ssm:*::document/AWS-StartSSHSession"});
  policy.allow("OwnSessions", {"ssm:TerminateSession", "ssmmessages:OpenDataChannel"},
               {"ssm:*:*:session/${aws:userid}-*", "ssm:*:*:session/${aws:username}-*"});
  policy.allow("TunnelByEndpoint", {"ec2-instance-connect:OpenTunnel"}, {"ec2:*:*:instance-connect-endpoint/*"},
               when("NumericEquals", "ec2-instance-connect:remotePort", "22"));
  policy.allow("FromOtherComputers", {"ec2-instance-connect:SendSSHPublicKey"}, {"ec2:*:*:instance/*"},
               tagged("aws:ResourceTag"));
  Words roles = {fmt::format("iam::*:role/{}", kControllerRole), fmt::format("iam::*:role/{}", kWorkerRole)};
  if (!wish.role.empty()) roles.push_back(wish.role);
  allow_passing(policy, roles);
  Words readable;
  Words records;
  Words places = {own_bucket("????????????")};  // of any account, whose id has twelve digits
  if (!wish.store.empty()) places.push_back(wish.store.substr(std::string_view("s3://").size()));
  for (const std::string& place : places) {
    append(readable, {"s3:::" + place + "/*", "s3:::" + place.substr(0, place.find('/'))});
    records.push_back("s3:::" + place + "/records/*");
  }
  policy.allow("ReadStore", {"s3:GetObject", "s3:ListBucket"}, readable);
  policy.allow("WriteFinalBills", {"s3:PutObject"}, records);
  return policy.document();
}

OrderedJson controller_policy(const std::string& partition, const std::string& account) {
  Policy policy(partition);
  allow_launching(policy, kLaunchedByTag, "${aws:userid}");
  allow_passing(policy, {fmt::format("iam::{}:role/{}", account, kWorkerRole)});
  allow_own_bucket(policy, account, {});
  policy.allow("WriteFinalBills", {"s3:PutObject"}, {fmt::format("s3:::{}/records/*", own_bucket(account))},
               when("StringEquals", "s3:ResourceAccount", account));
  return policy.document();
}

OrderedJson worker_policy(const std::string& partition, const std::string& account) {
  Policy policy(partition);
  allow_own_bucket(policy, account, {"s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"});
  return policy.document();
}

}  // namespace rrun::ec2
