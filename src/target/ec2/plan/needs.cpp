#include "target/ec2/plan/needs.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "job/values.hpp"

namespace rrun::ec2 {

Need parse_need(std::string_view text) {
  const auto colon = std::min(text.find(':'), text.size());
  Need need{to_lower(text.substr(0, colon))};
  const double count = colon == text.size() ? 1 : parse_number(text.substr(colon + 1)).value_or(0);
  const auto dash = need.device.rfind('-');
  const auto memory = dash != std::string::npos && need.device.ends_with("gb")
                          ? parse_number(need.device.substr(dash + 1, need.device.size() - dash - 3))
                          : std::nullopt;
  if (memory) need.device.resize(dash);
  const bool is_wrong =
      !is_plain(need.device, "- ") || count < 1 || count > 4096 || count != std::floor(count) || memory > 4096.0;
  checked::require(!is_wrong, text, "a need", "Write it like A100:8, A100-80GB:8, gpu:1 or cpu:16.");
  need.memory_gb = static_cast<int>(memory.value_or(0));
  need.count = static_cast<int>(count);
  return need;
}

bool is_instance_type(std::string_view text) {
  return is_plain(text, ".-") && std::ranges::count(text, '.') == 1 && !text.starts_with('.') && !text.ends_with('.');
}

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
