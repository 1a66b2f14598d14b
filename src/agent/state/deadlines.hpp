#pragma once

#include "agent/state/run_state.hpp"

namespace rrun::agent {

// When the guard should power off if nothing more is heard from any agent: a little ahead, never past the terms.
Instant power_off_time(const RunState& state, Instant now);

// When a limit stops the job, and which one.
struct StopTime {
  Instant at;
  wire::Ending reason;
};
StopTime stop_time(const RunState& state);

}  // namespace rrun::agent
