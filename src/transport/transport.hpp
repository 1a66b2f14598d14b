#pragma once

#include "base/process.hpp"
#include "wire/channel.hpp"

namespace rrun {

inline constexpr const char* kDefaultRemoteDir = "~/.rrun";

// A folder such as that one, as a word for the machine's sh.
std::string shell_path(std::string_view folder);

// Carries the messages of one connection to the agent. Both ways throw `wire::LinkLost`.
class Line {
 public:
  virtual ~Line() = default;
  virtual void send(wire::Message message) = 0;
  virtual wire::Message receive() = 0;
  // As `wire::Channel` has it.
  virtual std::optional<wire::Message> receive_within(Seconds /*patience*/, int /*other*/) { return receive(); }
  // Between these two, large frames may take further connections. The second is for when all replies have come.
  virtual void widen() {}
  virtual void narrow() {}
  // Its input and its output, for other bytes than messages.
  [[nodiscard]] virtual std::pair<int, int> ends() const { return {-1, -1}; }
};

using LaneCommand = std::function<Command()>;

// Any way to run a shell command on a machine. Any thread may use it.
class Transport {
 public:
  explicit Transport(std::string remote_dir) : remote_dir_(std::move(remote_dir)) {}
  virtual ~Transport() = default;

  // Where rrun keeps its files there: absolute, or relative to the home folder.
  [[nodiscard]] const std::string& remote_dir() const { return remote_dir_; }

  // Runs `line`, which must mean the same in every login shell.
  [[nodiscard]] virtual Command command(const std::string& line) const = 0;

  // The same, for a connection beside a first one. Empty where more connections would not carry more.
  [[nodiscard]] virtual LaneCommand lane_command(const std::string& /*line*/) const { return {}; }

  // Starts the agent through an sh there, and sends it first if the machine lacks it.
  [[nodiscard]] virtual std::unique_ptr<Line> open_line(const CancelCheck& cancel_check) const;
  // The same through one that `command("sh")` has started already.
  [[nodiscard]] std::unique_ptr<Line> open_line_on(PipedChild shell, const CancelCheck& cancel_check) const;

  // Forwards each LOCAL:REMOTE while `line` runs there, which has to end with its stdin. Nothing if the machine's ports
  // are here already.
  [[nodiscard]] virtual std::optional<Command> forward(const Words& /*ports*/, const std::string& /*line*/) const {
    return std::nullopt;
  }

  // If it is not empty, ports go through the agent of that run instead, and `forward` is not used.
  [[nodiscard]] virtual std::string run_that_carries_ports() const { return {}; }

  // After which a machine that has not answered is not there.
  [[nodiscard]] virtual Seconds time_to_connect() const { return 10s; }

  // The same way as an entry of an SSH configuration file. Empty if there is none to add.
  [[nodiscard]] virtual std::string ssh_config_entry(const std::string& /*name*/) const { return {}; }

  virtual void close_kept_connection() const {}

 private:
  std::string remote_dir_;
};

class LocalTransport : public Transport {
 public:
  explicit LocalTransport(std::string remote_dir, std::optional<Variables> environment = {})
      : Transport(std::move(remote_dir)), environment_(std::move(environment)) {}

  [[nodiscard]] Command command(const std::string& line) const override {
    return {{"/bin/sh", "-c", "exec " + line}, {}, environment_};
  }

  // With no shell, if the agent is in place.
  [[nodiscard]] std::unique_ptr<Line> open_line(const CancelCheck& cancel_check) const override;

 private:
  std::optional<Variables> environment_;
};

}  // namespace rrun
