#include "job/target.hpp"

#include <algorithm>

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

}  // namespace

Target parse_target(std::string_view text) {
  if (text == "local") return {};
  if (text.starts_with(kSshScheme)) return parse_ssh_target(text.substr(0, text.find(',')));
  if (is_plain(text, ".-") && std::ranges::count(text, '.') == 1 && !text.starts_with('.') && !text.ends_with('.')) {
    return {.kind = Target::Kind::kEc2, .instance_type = to_lower(text)};
  }
  throw Error(fmt::format("{} is not a target", in_quotes(text)),
              suggest(text, {"local"}, "Write local, ssh://[USER@]HOST[:PORT], or one EC2 type such as g5.xlarge."));
}

}  // namespace rrun
