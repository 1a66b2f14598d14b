#include "target/ec2/plan/families.hpp"

#include <fmt/core.h>

#include <array>

namespace rrun::ec2 {
namespace {

using Needs = AwkwardFamily::Needs;

constexpr std::string_view kBeforeTuring =
    "the default AMI has NVIDIA's open driver, which knows no card before the T4";
constexpr std::string_view kFraction = "a fraction of a GPU needs NVIDIA's GRID driver, which the default AMI lacks";

constexpr std::array<AwkwardFamily, 6> kAwkwardFamilies = {{
    {"inf1", Needs::kAmiAndImage, "the Neuron AMI and image no longer support the first Inferentia"},
    {"p3", Needs::kAmi, kBeforeTuring},
    {"p3dn", Needs::kAmi, kBeforeTuring},
    {"g6f", Needs::kAmi, kFraction},
    {"gr6f", Needs::kAmi, kFraction},
    {"g5g", Needs::kMaybeImage, "current builds of torch for Arm have no code for the T4G"},
}};

}  // namespace

std::span<const AwkwardFamily> awkward_families() { return kAwkwardFamilies; }

Obstacle obstacle_to(const std::string& type, const Job& job) {
  const auto* family = std::ranges::find(kAwkwardFamilies, type.substr(0, type.find('.')), &AwkwardFamily::name);
  if (family == kAwkwardFamilies.end() || job.devices == 0) return {};
  const bool lacks_ami = family->needs != Needs::kMaybeImage && job.cloud.option("ami").empty();
  const bool lacks_image = family->needs != Needs::kAmi && is_one_of(job.image, {"", "auto"}) && job.dockerfile.empty();
  if (!lacks_ami && !lacks_image) return {};
  const char* options = !lacks_image ? "an --ami" : lacks_ami ? "an --ami and an --image" : "an --image";
  const bool is_certain = family->needs != Needs::kMaybeImage;
  return {fmt::format("the devices of {} {} work: {}", type, is_certain ? "would not" : "may not", family->why),
          fmt::format("Give {} for them, or choose another type.", options), is_certain};
}

std::optional<double> free_share_of_processors(const std::string& type) {
  static const std::map<std::string, double> kBySize = {
      {"nano", 0.05}, {"micro", 0.1}, {"small", 0.2}, {"medium", 0.2}, {"large", 0.3}};
  if (!is_burstable(type) || type.starts_with("t2.")) return std::nullopt;
  const auto found = kBySize.find(type.substr(type.find('.') + 1));
  return found == kBySize.end() ? 0.4 : found->second;
}

}  // namespace rrun::ec2
