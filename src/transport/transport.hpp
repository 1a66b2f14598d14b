#pragma once

#include "base/process.hpp"
#include "job/target.hpp"
#include "ledger/records.hpp"

namespace rrun {

inline constexpr const char* kDefaultRemoteDir = "~/.rrun";

// A way to run commands on a machine.
struct Transport {
  std::string host;        // empty for this computer
  Words options;           // of ssh, as NAME=VALUE
  fs::path folder;         // that ssh runs in, because it gives spaces and % in a path a meaning
  std::string remote_dir;  // absolute, or relative to the home folder there
  bool ignores_config = false;
  bool is_kept_open = false;  // later commands share the first one's connection

  // Runs `line`, which must mean the same in every login shell. `overrides` are options that win over the usual ones.
  [[nodiscard]] Command command(const std::string& line, const Words& overrides = {}) const;

  void close_kept_connection() const;
};

// To this computer or an SSH host. The user's SSH configuration applies, host key checks included.
Transport host_transport(const Target& target, const std::string& remote_dir);

// No SSH configuration applies: only the keys in `key_folder` (see ssh_keys.hpp).
Transport instance_transport(const fs::path& key_folder, const MachineRecord& machine, Seconds connect_timeout);

// The same way to an instance, as an entry of an SSH configuration file.
std::string ssh_config_entry(const std::string& name, const Transport& instance);

}  // namespace rrun
