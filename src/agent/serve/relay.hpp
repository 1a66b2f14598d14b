#pragma once

#include "agent/state/run_folder.hpp"
#include "wire/channel.hpp"

namespace rrun::agent {

// Sends the answer of the controller's program in parts, and returns the last.
wire::Shown ask_controller(const RunFolder& folder, const wire::Relay& question, wire::Channel& channel);

}  // namespace rrun::agent
