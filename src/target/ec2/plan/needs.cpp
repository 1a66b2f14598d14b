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

}  // namespace rrun::ec2
