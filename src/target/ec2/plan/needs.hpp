#pragma once

#include "base/text.hpp"

namespace rrun::ec2 {

// What a machine must have, such as A100:8, A100-80GB:8, nvidia:4, gpu:1 or cpu:16.
struct Need {
  std::string device;  // in lower case: a model, a vendor, "gpu" for any, or "cpu" to count vCPUs
  int memory_gb = 0;   // of each device, at least
  int count = 1;
};

Need parse_need(std::string_view text);

// Each of the alternatives in --on is one of these.
inline bool is_need(std::string_view text) { return contains(text, ":") && !contains(text, "/"); }
bool is_instance_type(std::string_view text);

}  // namespace rrun::ec2
