#pragma once

#include "transport/transport.hpp"

namespace rrun {

struct SshSettings {
  std::string host;
  Words options;    // as NAME=VALUE
  fs::path folder;  // that ssh runs in, because it gives spaces and % in a path a meaning
  Seconds connect_timeout = 20s;
  bool ignores_config = false;
  bool is_kept_open = false;  // later commands share the first one's connection, or one that the user has open
  bool allows_lanes = true;
};

class SshTransport : public Transport {
 public:
  SshTransport(SshSettings settings, std::string remote_dir)
      : Transport(std::move(remote_dir)), settings_(std::move(settings)) {}

  [[nodiscard]] Command command(const std::string& line) const override;
  [[nodiscard]] LaneCommand lane_command(const std::string& line) const override;
  [[nodiscard]] std::optional<Command> forward(const Words& ports, const std::string& line) const override;
  [[nodiscard]] std::string run_that_carries_ports() const override;
  [[nodiscard]] Seconds time_to_connect() const override { return settings_.connect_timeout; }
  [[nodiscard]] std::string ssh_config_entry(const std::string& name) const override;
  void close_kept_connection() const override;

 private:
  [[nodiscard]] Words words_for(const Words& options) const;
  [[nodiscard]] bool is_users_connection_open() const;
  [[nodiscard]] bool keeps_own_connection() const;
  [[nodiscard]] Command ssh(Words options, const std::string& line) const;

  SshSettings settings_;
};

}  // namespace rrun
