#pragma once

#include "run/connection.hpp"

namespace rrun {

// Copies the job's output until it has ended, and meanwhile serves `cancel`, `extend`, `fetch` and --mirror.
void watch_job(Session& session, Connection& connection);

}  // namespace rrun
