#pragma once

#include <optional>

#include <atomic>
#include <future>
#include "transport/transport.hpp"

namespace rrun {

// Ports of the machine that appear on this computer's loopback. Each is LOCAL:REMOTE.

// Fails if one cannot be had here.
void check_ports(const Words& ports, bool job_runs_here);

class PortForwards {
 public:
  explicit PortForwards(Words ports) : ports_(std::move(ports)) {}
  PortForwards(const PortForwards&) = delete;
  PortForwards& operator=(const PortForwards&) = delete;
  ~PortForwards() { is_ending_ = true; }

  // Starts ssh if it is due. Never waits. Returns what ssh said, once, if it cannot listen.
  std::string poll(const std::function<std::unique_ptr<Transport>()>& transport);

 private:
  std::string begin_tunnel(std::unique_ptr<Transport> transport);

  Words ports_;
  std::optional<Process> ssh_;
  Fd lifeline_;  // its stdin: when that closes, however we end, it ends
  Fd complaints_;
  Instant next_try_at_;
  bool has_complained_ = false;
  std::atomic<bool> is_ending_ = false;
  std::future<void> tunnel_;  // last, so that its thread ends before the fields above do
};

}  // namespace rrun
