#pragma once

#include <optional>

#include "job/payload.hpp"
#include "supervise/session/connection.hpp"
#include "supervise/session/session.hpp"

namespace rrun {

// A dev machine is one run for its whole life. Its job ends when it is idle, and starts again when it is resumed.

// The supervisor's step while such a run is running. False if the machine is parked, and there is nothing to do.
bool supervise_dev_machine(Session& session, Connection& connection, const std::optional<Payload>& payload);

// Made on first use.
std::string jupyter_token(const RunFiles& files);

// Rewrites rrun's SSH configuration, which has an entry for each dev machine that was acquired.
void write_ssh_config(Ledger& ledger);
std::string ssh_name(const std::string& run_name);

}  // namespace rrun
