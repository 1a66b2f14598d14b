#include "target/ec2/plan/makers.hpp"

#include <algorithm>

namespace rrun::ec2 {

Maker maker_named(std::string_view name) {
  static const Words kAmazon = {"amazon", "898082745236"};
  static const Words kCanonical = {"099720109477", "513442679011", "837727238323"};  // the last two: GovCloud, China
  static const std::vector<Maker> kMakers = {
      {"nvidia",
       "nvidia",
       {"/aws/service/deeplearning/ami/{arch}/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id", kAmazon,
        "Deep Learning *Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04) *"}},
      {"aws",
       "neuron",
       {"/aws/service/neuron/dlami/base/ubuntu-24.04/latest/image_id", kAmazon,
        "Deep Learning Base Neuron AMI (Ubuntu 24.04)*"}},
      {"habana", "gaudi", {"", kAmazon, "Deep Learning AMI Habana*"}},
      {"",
       "none",
       {"/aws/service/canonical/ubuntu/server/24.04/stable/current/{debian_arch}/hvm/ebs-gp3/ami-id", kCanonical,
        "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{debian_arch}-server-*"}}};
  const std::string lower = to_lower(name);
  const auto found = std::ranges::find(kMakers, lower, &Maker::name);
  return found == kMakers.end() ? Maker{lower, lower} : *found;
}

}  // namespace rrun::ec2
