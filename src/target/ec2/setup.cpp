// `rrun setup aws`: two roles and a bucket, through the AWS CLI or as a CloudFormation template.

#include "target/ec2/ec2_backend.hpp"

#include "base/process.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/instances.hpp"
#include "target/ec2/api/network.hpp"
#include "target/ec2/plan/tagging.hpp"
#include "target/ec2/policies.hpp"

namespace rrun::ec2 {
namespace {

constexpr const char* kPolicyName = "rrun";

struct Role {
  std::string name;
  OrderedJson policy;
};

std::vector<Role> roles_in(const std::string& partition, const std::string& account) {
  return {{kControllerRole, controller_policy(partition, account)}, {kWorkerRole, worker_policy(partition, account)}};
}

OrderedJson trust_in_instances() {
  const OrderedJson statement = {
      {"Effect", "Allow"}, {"Principal", {{"Service", "ec2.amazonaws.com"}}}, {"Action", "sts:AssumeRole"}};
  return {{"Version", "2012-10-17"}, {"Statement", OrderedJson::array({statement})}};
}

OrderedJson no_public_access() {
  return {{"BlockPublicAcls", true},
          {"IgnorePublicAcls", true},
          {"BlockPublicPolicy", true},
          {"RestrictPublicBuckets", true}};
}

// The rule as far as S3 and CloudFormation spell it alike.
OrderedJson expiry_with(const OrderedJson& rest) {
  OrderedJson rule = {{"Status", "Enabled"}, {"AbortIncompleteMultipartUpload", {{"DaysAfterInitiation", 1}}}};
  rule.update(rest);
  return {{"Rules", OrderedJson::array({rule})}};
}

// CloudFormation fills in its own variables only under Fn::Sub.
OrderedJson with_substitutions(OrderedJson value) {  // NOLINT(misc-no-recursion): as deep as our own template
  if (value.is_string()) return contains(value.get<std::string>(), "${AWS::") ? OrderedJson{{"Fn::Sub", value}} : value;
  if (!value.is_structured()) return value;
  for (OrderedJson& part : value) part = with_substitutions(part);
  return value;
}

class Installer {
 public:
  Installer(std::string region, std::string profile, std::string account, CancelCheck cancel_check)
      : region_(std::move(region)),
        profile_(std::move(profile)),
        account_(std::move(account)),
        cancel_check_(std::move(cancel_check)) {}

  [[nodiscard]] Words install(const SetUpWish& wish) const {
    for (const auto& [name, policy] : roles_in(aws::partition_of(region_), account_)) {
      iam({"create-role", "--role-name", name, "--assume-role-policy-document", to_json_text(trust_in_instances())},
          "EntityAlreadyExists");
      iam({"put-role-policy", "--role-name", name, "--policy-name", kPolicyName, "--policy-document",
           to_json_text(policy)});
      iam({"create-instance-profile", "--instance-profile-name", name}, "EntityAlreadyExists");
      // A profile holds one role, and so is over its limit if it has this one already.
      iam({"add-role-to-instance-profile", "--instance-profile-name", name, "--role-name", name}, "LimitExceeded");
    }
    const Words place = {"--create-bucket-configuration", "LocationConstraint=" + region_};
    call(Words{"s3api", "create-bucket", "--bucket", own_bucket(account_)} + (region_ == "us-east-1" ? Words() : place),
         "BucketAlreadyOwnedByYou");
    on_bucket({"put-public-access-block", "--public-access-block-configuration", to_json_text(no_public_access())});
    const OrderedJson rule = {
        {"ID", kPolicyName}, {"Filter", {{"Prefix", ""}}}, {"Expiration", {{"Days", wish.expire_days}}}};
    if (wish.replaces_expiry || !on_bucket({"get-bucket-lifecycle-configuration"}, "NoSuchLifecycleConfiguration"))
      on_bucket({"put-bucket-lifecycle-configuration", "--lifecycle-configuration", to_json_text(expiry_with(rule))});
    return {"Done. --controller ec2 and --store auto now work for all users of this account."};
  }

  [[nodiscard]] Words remove() const {
    for (const std::string name : {kControllerRole, kWorkerRole}) {
      iam({"remove-role-from-instance-profile", "--instance-profile-name", name, "--role-name", name}, "NoSuchEntity");
      iam({"delete-instance-profile", "--instance-profile-name", name}, "NoSuchEntity");
      iam({"delete-role-policy", "--role-name", name, "--policy-name", kPolicyName}, "NoSuchEntity");
      iam({"delete-role", "--role-name", name}, "NoSuchEntity");
    }
    // S3 itself refuses to delete a bucket that holds anything.
    if (!on_bucket({"delete-bucket-lifecycle"}, "NoSuchBucket") || on_bucket({"delete-bucket"}, "BucketNotEmpty"))
      return {"The roles and the bucket are gone."};
    return {
        fmt::format("The roles are gone. The bucket holds results, so it stays, and they no longer expire. To "
                    "delete it with all of them: aws s3 rb --force s3://{}",
                    own_bucket(account_))};
  }

 private:
  // False if AWS answers with the `tolerated` code.
  bool call(const Words& words, const char* tolerated) const {  // NOLINT(modernize-use-nodiscard): few callers care
    const Words options = Words{"--region", region_} + (profile_.empty() ? Words() : Words{"--profile", profile_});
    const Finished run = run_to_end({Words{"aws"} + words + options}, 5min, cancel_check_);
    if (run.ok() || (tolerated != nullptr && contains(run.errors, fmt::format("({})", tolerated)))) return run.ok();
    throw Error(fmt::format("aws {} {} failed: {}", words[0], words[1], last_lines(run.errors, 2)),
                run.status == 127 ? "Install the AWS CLI version 2."
                : contains(run.errors, "AccessDenied")
                    ? "Give an administrator the output of `rrun setup aws --template`."
                    : "The command can be repeated once that is mended.");
  }

  void iam(const Words& words, const char* tolerated = nullptr) const { call(Words{"iam"} + words, tolerated); }

  bool on_bucket(const Words& words, const char* tolerated = nullptr) const {  // NOLINT(modernize-use-nodiscard)
    return call(Words{"s3api"} + words + Words{"--bucket", own_bucket(account_), "--expected-bucket-owner", account_},
                tolerated);
  }

  std::string region_;
  std::string profile_;
  std::string account_;
  CancelCheck cancel_check_;
};

// Without its role a controller could neither end its instances, nor a worker save its results.
void refuse_if_in_use(aws::Client& client, const SetUpWish& wish) {
  const aws::Filters users = {
      {"iam-instance-profile.arn", {fmt::format("*/{}", kControllerRole), fmt::format("*/{}", kWorkerRole)}}};
  for (const std::string& region : aws::enabled_regions(client)) {
    aws::Client regional({.region = region, .profile = wish.scope.profile, .cancel_check = client.cancel_check()});
    for (const aws::Instance& instance : aws::find_instances(regional, users)) {
      if (instance.is_ended()) continue;
      throw Error(fmt::format("instance {} in {} still has one of the roles", instance.id, region),
                  "Remove them once its run is over and fetched. `rrun machines --all-owners --all-regions` lists it.");
    }
  }
}

}  // namespace

SetUp set_up(const SetUpWish& wish, const CancelCheck& cancel_check) {
  aws::Client client({.region = wish.scope.region, .profile = wish.scope.profile, .cancel_check = cancel_check});
  const std::string account = aws::caller_identity(client).account;
  const Installer installer(client.region(), wish.scope.profile, account, cancel_check);
  if (wish.removes) {
    refuse_if_in_use(client, wish);
    return {{fmt::format("In AWS account {}, for all of its users, this deletes:", account),
             fmt::format("- the roles {} and {};", kControllerRole, kWorkerRole),
             fmt::format("- the bucket {} if it is empty, and else only its expiry rule.", own_bucket(account))},
            [installer] { return installer.remove(); }};
  }
  return {
      {fmt::format("In AWS account {}, this creates or updates:", account),
       fmt::format(
           "- the role {}, which launches instances, ends only those, reads the bucket, and adds their bills to it;",
           kControllerRole),
       fmt::format("- the role {}, which reads and writes the bucket, and nothing else;", kWorkerRole),
       fmt::format("- the private bucket {} in {}, which deletes each file after {}.", own_bucket(account),
                   client.region(), count_of(static_cast<std::size_t>(wish.expire_days), "day")),
       wish.replaces_expiry ? "A bucket that exists keeps its region."
                            : "A bucket that exists keeps its region and its expiry.",
       "Only what you store costs money. --template prints the exact policies."},
      [installer, wish] { return installer.install(wish); }};
}

std::string set_up_template(const SetUpWish& wish) {
  const std::string account = "${AWS::AccountId}";
  OrderedJson resources;
  for (const auto& [name, policy] : roles_in("${AWS::Partition}", account)) {
    const std::string title = name == kControllerRole ? "Controller" : "Worker";
    const OrderedJson inline_policy = {{"PolicyName", kPolicyName}, {"PolicyDocument", policy}};
    resources[title + "Role"] = {{"Type", "AWS::IAM::Role"},
                                 {"Properties",
                                  {{"RoleName", name},
                                   {"AssumeRolePolicyDocument", trust_in_instances()},
                                   {"Policies", OrderedJson::array({inline_policy})}}}};
    resources[title + "Profile"] = {
        {"Type", "AWS::IAM::InstanceProfile"},
        {"Properties", {{"InstanceProfileName", name}, {"Roles", OrderedJson::array({{{"Ref", title + "Role"}}})}}}};
  }
  resources["Bucket"] = {
      {"Type", "AWS::S3::Bucket"},
      {"DeletionPolicy", "Retain"},
      {"UpdateReplacePolicy", "Retain"},
      {"Properties",
       {{"BucketName", own_bucket(account)},
        {"PublicAccessBlockConfiguration", no_public_access()},
        {"LifecycleConfiguration", expiry_with({{"Id", kPolicyName}, {"ExpirationInDays", wish.expire_days}})}}}};
  const OrderedJson whole = {{"AWSTemplateFormatVersion", "2010-09-09"},
                             {"Description", "Roles and a bucket for rrun. Deploy it with CAPABILITY_NAMED_IAM."},
                             {"Resources", with_substitutions(resources)}};
  return to_json_text(whole, 2) + "\n";
}

}  // namespace rrun::ec2
