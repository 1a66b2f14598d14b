#pragma once

#include "supervise/session/connection.hpp"
#include "supervise/session/session.hpp"

namespace rrun {

// The last two steps of a run whose machine holds nothing that is wanted.

// Ends the billing, or offers the machine to the next launch.
void release_machine(Session& session, Connection& connection);

// Waits while a kept machine is on offer. Then removes all that is left, unless another run has taken over.
void clean_up(Session& session, Connection& connection);

}  // namespace rrun
