#include "target/ec2/plan/needs.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "job/values.hpp"

namespace rrun::ec2 {
namespace {

// Only to recognise a slip: a need may name any model that AWS does.
bool is_device_name(const std::string& name) {
  return is_one_of(
      name.ends_with("gb") ? name.substr(0, name.find('-')) : name,
      {"t4",    "t4g", "l4",  "l40s",   "a10g",   "v100",     "a100",      "h100",       "h200",        "b200", "b300",
       "gb200", "gpu", "cpu", "nvidia", "neuron", "trainium", "trainium2", "inferentia", "inferentia2", "gaudi"});
}

// H100 as H100:1, and 8xH100 or H100x8 as H100:8.
std::string as_need(const std::string& text) {
  const std::string lower = to_lower(text);
  if (is_device_name(lower)) return text + (lower == "cpu" ? ":4" : ":1");
  const auto times = lower.find_first_of("x*");
  if (times == std::string::npos) return {};
  const std::string left = text.substr(0, times);
  const std::string right = text.substr(times + 1);
  if (parse_number(left) && is_device_name(to_lower(right))) return right + ":" + left;
  return parse_number(right) && is_device_name(to_lower(left)) ? left + ":" + right : "";
}

}  // namespace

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

bool only_looks_like_ec2(std::string_view text) {
  const std::string lower = to_lower(text);
  if (!is_need(text))
    return !contains_any(lower.substr(lower.find('.')), {"nano", "micro", "small", "medium", "large", "metal"});
  const std::string name = lower.substr(0, lower.find(':'));
  const double count = parse_number(lower.substr(name.size() + 1)).value_or(0);
  return !is_device_name(name) && (name == "ssh" || contains_any(name, {"@", "."}) || count == 22 || count >= 1024);
}

std::string advice_for_slip(std::string_view text) {
  const std::string lower = to_lower(text);
  if (!is_plain(text, ".-*")) return {};
  if (const std::string need = as_need(std::string(text)); !need.empty())
    return fmt::format(
        "Did you mean {0}? That takes the cheapest EC2 type that fits; `rrun offers {0}` shows the prices.", need);
  const std::string type = lower.starts_with("ml.") ? lower.substr(3) : replace_all(lower, "-", ".");
  if (is_instance_type(type) && !only_looks_like_ec2(type)) return fmt::format("Did you mean {}?", type);
  const bool has_family = type.find_first_of("0123456789") == 1 && !parse_number(type.substr(0, 2));
  return has_family || is_one_of(lower, {"ec2", "aws"}) ? "For EC2, `rrun offers` lists the types and their prices."
                                                        : "";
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
  const std::string lower = replace_all(to_lower(name), "annapurna", "aws");  // as which it lists Trainium3
  const auto found = std::ranges::find(kMakers, lower, &Maker::name);
  return found == kMakers.end() ? Maker{lower, lower} : *found;
}

}  // namespace rrun::ec2
