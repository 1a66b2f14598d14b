#pragma once

#include <string>

#include "base/fd.hpp"

namespace rrun::ec2 {

inline constexpr const char* kClientKeyFile = "client";
inline constexpr const char* kKnownHostsFile = "known_hosts";
inline constexpr const char* kHostAlias = "rrun";  // public addresses are recycled, so the key is pinned to a name

// What an instance is given: both ends know each other from the first connection.
struct InstanceKeys {
  std::string client_public;
  std::string host_private;
  std::string host_public;
};

// Makes fresh Ed25519 keys in `folder`, unless it has them.
InstanceKeys ensure_keys(const fs::path& folder);

}  // namespace rrun::ec2
