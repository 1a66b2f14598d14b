#pragma once

#include "supervise/session/connection.hpp"

namespace rrun {

// Whether and when the job has started, by what the machine reports.
void record_start(Session& session, const wire::Report& report);

// After a crash around the start: asks the machine whether the job has started.
void confirm_start(Session& session, Connection& connection);

}  // namespace rrun
