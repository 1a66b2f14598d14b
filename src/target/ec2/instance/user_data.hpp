#pragma once

#include <string>

#include "base/time.hpp"
#include "target/ec2/instance/ssh_keys.hpp"

namespace rrun::ec2 {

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
