#pragma once

#include <string>

namespace rrun {

struct PolicyScope {
  std::string region;         // gives the partition
  std::string instance_role;  // an ARN, if instances get a role
  std::string store;          // an S3 URL, if results are read from there
};

// The least that rrun needs, as JSON. It can change or end only what carries its tag.
std::string iam_policy(const PolicyScope& scope);

}  // namespace rrun
