#pragma once

#include <string>

#include "supervise/session/connection.hpp"
#include "sync/snapshot.hpp"

namespace rrun {

// Getting the folder, the data and the image onto the machine.

void upload_folder(Session& session, Connection& connection);

// The results of earlier stages and of earlier attempts. Returns the overlays' names.
Words upload_overlays(Session& session, Connection& connection);

// The first returns at once. The second returns each input's path on the machine, by its variable.
void begin_inputs(Session& session, Connection& connection);
Variables finish_inputs(Session& session, Connection& connection);

// Returns at once, so that the image comes while the folder goes. True if a kept machine has it already.
bool begin_pull(Session& session, Connection& connection, const std::string& image);

// False if the machine has no Docker, and the job may do without.
bool finish_pull(Session& session, Connection& connection, const std::string& image);

}  // namespace rrun
