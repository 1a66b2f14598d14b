#pragma once

#include <optional>

#include "job/payload.hpp"
#include "supervise/session/connection.hpp"

namespace rrun {

// Acquires the machine, sends folder and image, and starts the job; or records why not.
// Without a payload, as after a crash, it is put together again from this process's environment.
void start_run(Session& session, Connection& connection, const std::optional<Payload>& payload);

// Starts a dev machine's job once more, in the folder and the container that it has.
void restart_job(Session& session, Connection& connection, const Payload& payload);

}  // namespace rrun
