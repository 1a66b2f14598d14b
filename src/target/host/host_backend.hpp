#pragma once

#include "target/backend.hpp"
#include "transport/ssh.hpp"

namespace rrun {

// What this computer and an SSH host have in common: the machine is the user's own, and is simply there.
class HostBackend : public Backend {
 public:
  [[nodiscard]] std::vector<Option> options() const override;
  [[nodiscard]] Proposal plan(const Job& job, MachineRecord machine, const Planning& planning) const override;
  [[nodiscard]] std::unique_ptr<Machine> open(const MachineContext& context,
                                              const MachineRecord& machine) const override;
  // The checks that come before a job, alone. Leaves nothing there but the agent.
  [[nodiscard]] std::vector<Check> examine(const Job& job, const Home& home,
                                           const CancelCheck& cancel_check) const override;

  // With a `socket_folder`, the connection is kept open there for later commands.
  [[nodiscard]] virtual std::unique_ptr<Transport> reach(const std::string& host, const std::string& remote_dir,
                                                         const fs::path& socket_folder) const = 0;

 protected:
  [[nodiscard]] virtual std::string remote_dir_of(const Job& job, const Home& home) const = 0;
};

inline constexpr std::string_view kOwnHosts = "your own hosts";

std::unique_ptr<Backend> make_local_backend();

struct SshHost {
  std::string user;
  std::string host;
  std::string port;
};

// SCHEME://[USER@]HOST[:PORT]
SshHost parse_ssh_host(std::string_view text);
SshSettings settings_for(const SshHost& named);

// The user's SSH configuration applies, host key checks included.
std::unique_ptr<Backend> make_ssh_backend();

}  // namespace rrun
