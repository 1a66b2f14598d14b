#pragma once

#include "supervise/session/session.hpp"
#include "transport/agent_link.hpp"

namespace rrun {

// If `rrun extend` is waiting: gives the machine the new terms, grows its disk, and writes down the answer.
// Call it between messages. Returns whether there was such a request.
bool handle_extension(Session& session, AgentLink& link);

}  // namespace rrun
