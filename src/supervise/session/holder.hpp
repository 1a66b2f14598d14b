#pragma once

#include "supervise/session/connection.hpp"
#include "supervise/session/session.hpp"

namespace rrun {

// A sweep's instance belongs to a run of its own, the holder, and the trials on it are its guests. So the guard, the
// budget and parking work for a sweep as for any run, and a trial needs nothing but a host.

// Its guests have supervisors here, and bring back their own results. A holder that was found by its tags does so for
// them.
inline bool holds_for_a_series(const RunRecord& run) { return run.kind == RunKind::kHolder && !run.series_id.empty(); }

// For a guest. Both interrupt the start if the holder will start no more jobs.
void wait_for_holder(Session& session);
void require_working_holder(Session& session);

// For a holder: returns once no guest needs the present instance. Keeps that, and the guests' supervisors, going.
// Throws `Stalled` if one that cannot go on is all that is left.
void wait_for_guests(Session& session, Connection& connection);

}  // namespace rrun
