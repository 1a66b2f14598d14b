#pragma once

#include <string>

#include "base/process.hpp"
#include "job/target.hpp"

namespace rrun {

inline constexpr const char* kDefaultRemoteDir = "~/.rrun";

// A way to a machine: a command whose stdin and stdout are those of an `sh` there.
struct Transport {
  Command command;
  std::string remote_dir;  // absolute, or relative to the home folder there
};

// To this computer or an SSH host. The user's SSH configuration applies, host key checks included.
Transport host_transport(const Target& target, const std::string& remote_dir);

// No SSH configuration applies: only the keys in `key_folder` (see ssh_keys.hpp).
Transport instance_transport(const fs::path& key_folder, const std::string& user, const std::string& address,
                             Seconds connect_timeout);

}  // namespace rrun
