#pragma once

#include "base/codec.hpp"

// The IAM policies of users, controllers and workers.
namespace rrun::ec2 {

struct UserPolicy {
  std::string partition;
  std::string role;   // empty unless instances get that one too
  std::string store;  // the same
  std::string owner;  // empty: the machines of all owners
};
OrderedJson user_policy(const UserPolicy& wish);

// It can change only what it has launched itself.
OrderedJson controller_policy(const std::string& partition, const std::string& account);

// Only the bucket.
OrderedJson worker_policy(const std::string& partition, const std::string& account);

}  // namespace rrun::ec2
