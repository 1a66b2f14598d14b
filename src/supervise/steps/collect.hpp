#pragma once

#include "supervise/session/connection.hpp"

namespace rrun {

// Brings back all results of a job that has ended. If any is missing it fails, and the machine's copy is kept.
void collect_results(Session& session, Connection& connection);

}  // namespace rrun
