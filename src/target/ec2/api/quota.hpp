#pragma once

#include <optional>

#include "target/ec2/api/client.hpp"

namespace rrun::aws {

// A limit on the vCPUs that an account may run in one region.
struct Quota {
  std::string code;
  std::string name;
};
Quota vcpu_quota(const std::string& type, bool spot);

// Nothing if AWS may not tell.
std::optional<double> quota_value(Client& client, const Quota& quota);

// How to ask for more.
std::string quota_cure(const Quota& quota, const std::string& region);

}  // namespace rrun::aws
