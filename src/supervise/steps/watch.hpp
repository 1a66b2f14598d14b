#pragma once

#include "supervise/session/connection.hpp"

namespace rrun {

// Copies the job's output until it has ended, and meanwhile serves `cancel`, `extend`, `fetch` and --mirror.
void watch_job(Session& session, Connection& connection);

// The same, but records nothing. Returns the machine's last report.
wire::Report watch_until_job_ends(Session& session, Connection& connection);

void record_end_of_job(Session& session, const wire::Report& report);

}  // namespace rrun
