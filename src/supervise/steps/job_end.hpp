#pragma once

#include "supervise/session/connection.hpp"

namespace rrun {

// By the machine's last report: records how the job has ended, or saves its files and interrupts, so that it is
// relaunched.
void conclude_job(Session& session, Connection& connection, const wire::Report& report);

// For a job that is never relaunched.
void record_end_of_job(Session& session, const wire::Report& report);

}  // namespace rrun
