#pragma once

// The agent's side of the guard. The agent itself never powers anything off.

#include <optional>

#include "agent/state/run_state.hpp"
#include "base/time.hpp"

namespace rrun::agent {

// Fails unless the guard is running and its deadline can be moved.
void require_guard(bool in_pod);
// Only in a pod.
bool has_notice_of_cluster();

Instant guard_deadline();
void move_guard_to(Instant deadline);

std::optional<Instant> last_power_off();

// When the guard should power off if nothing more is heard from any agent: a little ahead, never past the terms.
Instant power_off_time(const RunState& state, Instant now);

// When a limit stops the job, and which one.
struct StopTime {
  Instant at;
  wire::Ending reason;
};
StopTime stop_time(const RunState& state);

}  // namespace rrun::agent
