#pragma once

#include <string>

#include "base/fd.hpp"
#include "base/time.hpp"

namespace rrun::ec2 {

inline constexpr const char* kClientKeyFile = "client";
inline constexpr const char* kKnownHostsFile = "known_hosts";
inline constexpr const char* kHostAlias = "rrun";  // public addresses are recycled, so the key is pinned to a name

// What an instance is given: both ends know each other from the first connection.
struct InstanceKeys {
  std::string client_public;
  std::string host_private;  // empty: the instance keeps the one that it has
  std::string host_public;
};

// Makes fresh Ed25519 keys in `folder`, unless it has them.
InstanceKeys ensure_keys(const fs::path& folder);

// For an instance that has its host key from another computer: makes only a key to log in with, and pins that one.
InstanceKeys ensure_keys_beside(const fs::path& folder, const std::string& host_public);

// Empty unless `ensure_keys` has made one.
std::string own_host_key(const fs::path& folder);

// Time that a start of the instance is given. A reboot sees the same `id` again, and gives nothing.
struct BootAllowance {
  std::string id;
  Seconds span;
  Instant not_after = kNever;  // by AWS's clock
};

// cloud-init configuration that arms the guard before sshd starts, and installs the keys.
std::string first_user_data(const InstanceKeys& keys, const std::string& user, const BootAllowance& allowance);

// The same for a parked instance, on which cloud-init runs nothing but `bootcmd`.
std::string restart_user_data(const InstanceKeys& keys, const std::string& user, const BootAllowance& allowance);

}  // namespace rrun::ec2
