#pragma once

#include <optional>

#include "job/payload.hpp"
#include "supervise/session/connection.hpp"
#include "supervise/session/session.hpp"

namespace rrun {

// After the run's machine is gone: makes the run ready for another attempt if it should have one, else records the
// loss.
void relaunch_or_give_up(Session& session, Connection& connection, const Interrupted& interruption,
                         const std::optional<Payload>& payload);

}  // namespace rrun
