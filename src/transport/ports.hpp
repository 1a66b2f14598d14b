#pragma once

#include <optional>

#include "job/job.hpp"
#include "transport/transport.hpp"

namespace rrun {

// Ports of the machine that appear on this computer's loopback, through SSH. Each is LOCAL:REMOTE.

// Fails if one cannot be had here.
void check_ports(const Job& job);

class PortForwards {
 public:
  explicit PortForwards(Words ports) : ports_(std::move(ports)) {}

  // Starts ssh if it is due. Never waits. Returns what ssh said, once, if it cannot listen.
  std::string tend(const std::function<Transport()>& transport);

 private:
  Words ports_;
  std::optional<Process> ssh_;
  Fd lifeline_;  // its stdin: when that closes, however we end, it ends
  Fd complaints_;
  Instant next_try_at_;
  bool has_complained_ = false;
};

}  // namespace rrun
