#pragma once

#include <string>
#include <string_view>

namespace rrun {

// Where a job runs: the meaning of --on.
struct Target {
  enum class Kind { kLocal, kSsh, kEc2 };

  Kind kind = Kind::kLocal;
  std::string user;
  std::string host;
  std::string port;
  std::string instance_type;
};

// Of several SSH hosts, the first.
Target parse_target(std::string_view text);

inline bool is_ec2(std::string_view target) { return parse_target(target).kind == Target::Kind::kEc2; }

}  // namespace rrun
