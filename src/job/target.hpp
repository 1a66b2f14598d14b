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
};

// Of several SSH hosts, the first.
Target parse_target(std::string_view text);

inline bool is_ec2(std::string_view target) { return parse_target(target).kind == Target::Kind::kEc2; }

// What a machine must have, such as A100:8, A100-80GB:8, nvidia:4, gpu:1 or cpu:16.
struct Need {
  std::string device;  // in lower case: a model, a vendor, "gpu" for any, or "cpu" to count vCPUs
  int memory_gb = 0;   // of each device, at least
  int count = 1;
};
Need parse_need(std::string_view text);

// One of the alternatives of an EC2 target is either a type or a need.
inline bool is_need(std::string_view alternative) { return alternative.find(':') != std::string_view::npos; }

}  // namespace rrun
