#pragma once

#include <utility>
#include <vector>

#include "base/fd.hpp"
#include "base/time.hpp"

// Any number of TCP connections over one pair of pipes, for a machine that ssh cannot forward ports to.

namespace rrun::wire {

struct Entrance {
  Fd listener;
  int far_port = 0;  // on the loopback of the other end
};

// On 127.0.0.1. Throws if the port is in use.
Entrance make_entrance(int port, int far_port);

// Both ends run this, the far one with no entrances. Returns when the other end has gone.
void run_tunnel(std::pair<int, int> input_and_output, const std::vector<Entrance>& entrances,
                const CancelCheck& cancel_check = {});

}  // namespace rrun::wire
