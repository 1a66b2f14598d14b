#include "accel/vendor.hpp"

#include <algorithm>

#include "accel/images.hpp"

namespace rrun {
namespace {

std::string leading_version(std::string_view text) {
  const std::string_view version = text.substr(0, text.find_first_not_of("0123456789."));
  return contains(version, ".") ? std::string(version) : "";
}

}  // namespace

const std::vector<Vendor>& all_vendors() {
  static const Words kAmazon = {"amazon", "898082745236"};
  static const std::vector<Vendor> kVendors = {
      {.id = "nvidia",
       .manufacturer = "NVIDIA",
       .driver_query = {"nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"},
       .docker_args = {"--gpus", "all"},
       .ami = {"/aws/service/deeplearning/ami/{arch}/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id", kAmazon,
               "Deep Learning *Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04) *"},
       .choose_image = nvidia_image},
      {.id = "gaudi",
       .manufacturer = "Habana",
       .driver_query = {"hl-smi", "-Q", "driver_version", "-f", "csv,noheader"},
       .docker_args = {"--runtime=habana", "-e", "HABANA_VISIBLE_DEVICES=all", "-e",
                       "OMPI_MCA_btl_vader_single_copy_mechanism=none", "--cap-add=sys_nice"},
       // From release 1.21 on PyTorch takes an unset variable for eager mode, and optimum-habana for lazy.
       .variables = {{"PT_HPU_LAZY_MODE", "1"}},
       .ami = {"", kAmazon, "Deep Learning AMI Habana*"},
       .choose_image = gaudi_image,
       .explain_misfit = gaudi_misfit},
      {.id = "none",
       .ami = {"/aws/service/canonical/ubuntu/server/24.04/stable/current/{debian_arch}/hvm/ebs-gp3/ami-id",
               {"099720109477", "513442679011", "837727238323"},  // Canonical; in GovCloud; in China
               "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{debian_arch}-server-*"},
       .choose_image = cpu_image},
  };
  return kVendors;
}

const Vendor& vendor_by_id(std::string_view id) {
  const auto found = std::ranges::find(all_vendors(), id, &Vendor::id);
  return found == all_vendors().end() ? all_vendors().back() : *found;
}

const Vendor* vendor_by_manufacturer(std::string_view manufacturer) {
  const auto found = std::ranges::find_if(
      all_vendors(), [&](const Vendor& vendor) { return to_lower(vendor.manufacturer) == to_lower(manufacturer); });
  return found == all_vendors().end() ? nullptr : &*found;
}

Words parse_driver_versions(std::string_view output) {
  Words versions;
  for (const std::string& line : split(output, '\n')) {
    if (std::string version = leading_version(trim(line)); !version.empty()) versions.push_back(std::move(version));
  }
  return versions;
}

std::string driver_in_ami_name(std::string_view name) {
  constexpr std::string_view kLabel = "SynapseAI ";
  const auto at = name.find(kLabel);
  return at == std::string_view::npos ? "" : leading_version(name.substr(at + kLabel.size()));
}

}  // namespace rrun
