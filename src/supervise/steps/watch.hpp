#pragma once

#include "supervise/session/connection.hpp"

namespace rrun {

// Copies the job's output until it has ended, and meanwhile serves `cancel`, `extend`, `fetch` and --mirror.
// Returns the machine's last report.
wire::Report watch_until_job_ends(Session& session, Connection& connection);

}  // namespace rrun
