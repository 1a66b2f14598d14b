#include "target/ec2/ec2_backend.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/units.hpp"
#include "job/input.hpp"
#include "job/values.hpp"
#include "target/ec2/api/profile.hpp"
#include "target/ec2/plan/tagging.hpp"
#include "target/shared_options.hpp"

namespace rrun::ec2 {
namespace {

using checked::require;

constexpr std::size_t kMostTags = 36;  // AWS takes 50, and rrun needs some

std::string checked_instance_profile(const std::string& text) {
  require(is_plain(text, text.starts_with("arn:") ? "+=,.@_-:/" : "+=,.@_-"), text, "an instance profile",
          "Give its name or its ARN.");
  return text;
}

std::string checked_tunnel(const std::string& text) {
  require(is_one_of(text, {"ssm", "eice", "none"}), text, "a tunnel", "Give ssm, eice or none.");
  return text == "none" ? "" : text;
}

std::string checked_kms_key(const std::string& text) {
  require(is_plain(text, "-_:/"), text, "a KMS key", "Give its id, its ARN, alias/NAME or default.");
  return text;
}

auto checked_id(std::string_view prefix) {
  return [prefix](const std::string& text) {
    require(text.starts_with(prefix) && is_plain(text.substr(prefix.size()), ""), text, "an id of this kind",
            fmt::format("Write it like {}0123456789abcdef0.", prefix));
    return text;
  };
}

std::string checked_login_name(const std::string& text) {
  require(is_plain(text, "._-") && !text.starts_with('-'), text, "a login name", "Write it like ubuntu or ec2-user.");
  return text;
}

std::string checked_cidr(const std::string& text) {
  std::string range = contains(text, "/") ? text : text + "/32";
  const Words parts = split(range, '/');
  const double bits = parts.size() == 2 ? parse_number(parts[1]).value_or(-1) : -1;
  in_addr address{};
  require(bits >= 0 && bits <= 32 && bits == std::floor(bits) && ::inet_pton(AF_INET, parts[0].c_str(), &address) == 1,
          text, "an IPv4 address range", "Write it like 203.0.113.0/24.");
  return range;
}

std::string checked_tag(const std::string& text) {
  const Assignment pair = split_assignment(text);
  const std::string key = to_lower(pair.name);
  require(pair.value && !key.empty() && key.size() <= 128 && pair.value->size() <= 256, text, "a tag",
          "Write KEY=VALUE, with at most 128 and 256 characters.");
  require(!key.starts_with("aws:") && !key.starts_with("rrun:"), pair.name, "a key that you can set",
          "Keys that start with aws: or rrun: are reserved.");
  return text;
}

// One that nothing outside this backend reads.
Option own_option(const std::string& key, std::string placeholder, std::string help,
                  const std::function<std::string(const std::string&)>& check,
                  std::string (*why_unused)(const Job&) = nullptr) {
  const auto apply = [key, check](LaunchRequest& request, const Setting& setting) {
    request.job.cloud.set(key, check(setting.value));
  };
  return {key, Option::Shape::kSingle, std::move(placeholder), std::move(help), apply, why_unused};
}

std::string why_cidr_is_unused(const Job& job) {
  if (!job.cloud.option("security_group").empty()) return "cannot change a given security group";
  return job.cloud.option("tunnel").empty() ? "" : "has no meaning with a tunnel";
}

}  // namespace

std::vector<Option> all_options() {
  using enum Option::Shape;
  using R = LaunchRequest&;
  using S = const Setting&;
  return acquiring_options() +
         std::vector<Option>{
             {"spot", kSwitch, "",
              "Use a spot instance, and relaunch from the job's files if AWS takes it back\n"
              "rrun takes the cheapest zone that has room. The bill uses that zone's spot price at launch, and counts "
              "an "
              "instance that is reclaimed in its first hour, although AWS does not charge for that one. If "
              "`--max-cost` would not pay for all of `--max-time` on demand, rrun gives AWS a highest price, at least "
              "10% "
              "above the present one, and counts the cap at that.",
              [](R r, S s) { r.job.cloud.spot = checked::boolean(s.value); }},

             {"region", kSingle, "REGION[,...]",
              "AWS regions to try, in order (default: as for the AWS CLI)\n"
              "The default is `AWS_REGION`, then `AWS_DEFAULT_REGION`, then the profile's. rrun has no on-demand "
              "prices for "
              "GovCloud and China, so `--max-cost` is refused there.",
              [](R r, S s) { r.job.cloud.region = checked_regions(s.value); }},
             {"profile", kSingle, "NAME",
              "AWS profile (default: as for the AWS CLI)\n"
              "The default is `AWS_DEFAULT_PROFILE`, then `AWS_PROFILE`, then `default`. Keys come from the first of: "
              "the "
              "environment (unless this option is given), a role, web identity, SSO, `~/.aws/credentials`, "
              "`credential_process`, `~/.aws/config`, and a container's or instance's role. A run is only ever handled "
              "under "
              "the account that launched it.",
              [](R r, S s) { r.job.cloud.profile = checked::not_empty(s.value); }},

             own_option(
                 "kms_key", "KEY|default",
                 "Encrypt the disks with this KMS key, or the account's default one (default: as the account is set)\n"
                 "Give its id, its ARN or `alias/NAME`.",
                 checked_kms_key),

             own_option("capacity_reservation", "ID",
                        "Launch into this reservation or Capacity Block\nIt must be active, and of the type in `--on`. "
                        "AWS terminates the instances of a block half an hour before its end, so rrun stops the job, "
                        "collects and powers off ten minutes before that. A block is prepaid, and its compute is not "
                        "in the bill.",
                        checked_id("cr-")),

             own_option(
                 "ami", "ID",
                 "Machine image (default: AWS's own for the type's devices)\n"
                 "It needs cloud-init and systemd; rrun installs Docker if it is missing. The defaults are the Deep "
                 "Learning Base GPU and Base Neuron AMIs for Ubuntu 24.04, the newest Deep Learning AMI Habana, and "
                 "Canonical's Ubuntu 24.04 for types with no devices. Types with other devices need this option, and "
                 "so do inf1, p3, p3dn, g6f and gr6f. Further volumes of the "
                 "AMI are billed and deleted with the instance. A licence such as RHEL's is in the price, but a "
                 "Marketplace fee is not. With either such a fee, or further volumes on a type with several network "
                 "cards, a parked instance can be fetched from only as its own type.",
                 checked_id("ami-")),
             own_option("ssh_user", "NAME", "The AMI's login name (default: ubuntu, or ec2-user on Amazon Linux)",
                        checked_login_name),
             own_option("instance_profile", "NAME", "Role for the instance, by name or ARN, for S3 and --tunnel ssm",
                        checked_instance_profile),
             own_option("subnet", "ID",
                        "Subnet to launch in (default: one of the default VPC)\n"
                        "It needs a route to an internet gateway, or `--tunnel`.",
                        checked_id("subnet-")),
             own_option(
                 "security_group", "ID",
                 "Use this security group (default: a new one that admits only you)\nrrun never changes or deletes it.",
                 checked_id("sg-")),
             own_option("ssh_cidr", "CIDR",
                        "Addresses that may reach SSH (default: your public address)\n"
                        "Without this option, rrun updates the security group when your address changes.",
                        checked_cidr, why_cidr_is_unused),
             own_option("tunnel", "ssm|eice",
                        "Reach a private subnet through Session Manager or an Instance Connect Endpoint\n"
                        "Both need the AWS CLI on this computer. Send large data through S3 rather than the tunnel.\n"
                        "- `ssm` needs the Session Manager plugin here, an `--instance-profile` with "
                        "`AmazonSSMManagedInstanceCore`, "
                        "and a route from the subnet to Systems Manager. The security group admits nothing.\n"
                        "- `eice` needs an EC2 Instance Connect Endpoint in the VPC. The security group admits only "
                        "that, on port "
                        "22.",
                        checked_tunnel),
             {"tag", kPairs, "KEY=VALUE", "Put this tag on all that rrun creates",
              [](R r, S s) { r.job.cloud.tags.push_back(checked_tag(s.value)); }},
         };
}

void check_options(const Job& job) {
  const CloudOptions& cloud = job.cloud;
  const bool lacks_role = cloud.option("instance_profile").empty();
  const bool reads_s3 =
      std::ranges::any_of(job.inputs, [](auto& text) { return parse_input(text).kind == Input::Kind::kS3; });
  if (cloud.tags.size() > kMostTags) throw Error(fmt::format("more than {} tags", kMostTags), "Give fewer.");
  if (cloud.spot && !cloud.option("capacity_reservation").empty())
    throw Error("--spot cannot use a --capacity-reservation", "Give only one.");
  if (lacks_role && (reads_s3 || !is_one_of(job.store, {"", kOwnStore})))
    throw Error(
        "the instance needs a role of its own to reach S3",
        reads_s3 ? "Give an --instance-profile that may use the bucket."
                 : "Give an --instance-profile that may use the bucket, or use --store auto after `rrun setup aws`.");
  if (const std::string role = cloud.option("instance_profile"); role.substr(role.rfind('/') + 1) == kControllerRole)
    throw Error("a job may not have the role of controllers, which launches instances",
                fmt::format("Give {}, or a role of your own.", kWorkerRole));
  if (lacks_role && cloud.option("tunnel") == "ssm") {
    throw Error("--tunnel ssm needs a role on the instance",
                "Give an --instance-profile that has the policy AmazonSSMManagedInstanceCore.");
  }
}

std::string checked_regions(const std::string& text) {
  Words list;
  for (const std::string& part : checked::list(checked::not_empty(text)))
    add_once(list, aws::checked_region(std::string(trim(part))));
  return join(list, ",");
}

}  // namespace rrun::ec2
