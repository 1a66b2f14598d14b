#include "job/target.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

constexpr std::string_view kSshScheme = "ssh://";

// ssh would take a leading '-' for an option, and hands names to a shell in ProxyCommand.
bool is_safe_for_ssh(std::string_view name, std::string_view extra) {
  return is_plain(name, extra) && !name.starts_with('-');
}

bool is_port(std::string_view text) {
  const double number = is_plain(text, "") && !contains(to_lower(text), "e") ? parse_number(text).value_or(0) : 0;
  return number >= 1 && number <= 65535;
}

Target parse_ssh_target(std::string_view text) {
  std::string_view rest = text.substr(kSshScheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  Target target{.kind = Target::Kind::kSsh};
  bool valid = true;
  if (const auto at = rest.rfind('@'); at != std::string_view::npos) {
    target.user = rest.substr(0, at);
    valid = is_safe_for_ssh(target.user, "._-@");
    rest.remove_prefix(at + 1);
  }
  if (const auto colon = rest.rfind(':'); colon != std::string_view::npos && !rest.ends_with(']')) {
    target.port = rest.substr(colon + 1);
    valid = valid && is_port(target.port);
    rest = rest.substr(0, colon);
  }
  const bool bracketed = rest.starts_with('[') && rest.ends_with(']');
  target.host = bracketed ? rest.substr(1, rest.size() - 2) : rest;
  if (!valid || !is_safe_for_ssh(target.host, bracketed ? ":." : "._-")) {
    throw Error(fmt::format("{} is not an SSH host", in_quotes(text)), "Write ssh://[USER@]HOST[:PORT].");
  }
  return target;
}

void check_alternative(std::string_view text) {
  const bool is_type =
      is_plain(text, ".-") && std::ranges::count(text, '.') == 1 && !text.starts_with('.') && !text.ends_with('.');
  if (is_need(text) && !contains(text, "/")) {
    parse_need(text);
  } else if (!is_type) {
    throw Error(
        fmt::format("{} is not a target", in_quotes(text)),
        suggest(text, {"local"},
                "Write local, ssh://[USER@]HOST[:PORT], an EC2 type such as g5.xlarge, or a need such as A100:8."));
  }
}

}  // namespace

Target parse_target(std::string_view text) {
  if (text == "local") return {};
  if (text.starts_with(kSshScheme)) return parse_ssh_target(text.substr(0, text.find(',')));
  for (const std::string& alternative : split(fmt::format("{},", text), ',')) check_alternative(trim(alternative));
  return {.kind = Target::Kind::kEc2};
}

Need parse_need(std::string_view text) {
  const auto colon = std::min(text.find(':'), text.size());
  Need need{to_lower(text.substr(0, colon))};
  const double count = colon == text.size() ? 1 : parse_number(text.substr(colon + 1)).value_or(0);
  const auto dash = need.device.rfind('-');
  const auto memory = dash != std::string::npos && need.device.ends_with("gb")
                          ? parse_number(need.device.substr(dash + 1, need.device.size() - dash - 3))
                          : std::nullopt;
  if (memory) need.device.resize(dash);
  if (!is_plain(need.device, "- ") || count < 1 || count > 4096 || count != std::floor(count) || memory > 4096.0) {
    throw Error(fmt::format("{} is not a need", in_quotes(text)),
                "Write it like A100:8, A100-80GB:8, gpu:1 or cpu:16.");
  }
  need.memory_gb = static_cast<int>(memory.value_or(0));
  need.count = static_cast<int>(count);
  return need;
}

}  // namespace rrun
