#pragma once

#include <optional>

#include "base/time.hpp"

// The agent's side of the guard. The agent itself never powers anything off.
namespace rrun::agent {

// Fails unless the guard is running and its deadline can be moved.
void require_guard();

Instant guard_deadline();
void move_guard_to(Instant deadline);

std::optional<Instant> last_power_off();

}  // namespace rrun::agent
