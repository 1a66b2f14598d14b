#pragma once

#include "supervise/session/connection.hpp"
#include "supervise/session/session.hpp"

// The steps of a run that a scheduler has. One run, the submitter, makes all ready and hands in the others with itself:
// its further nodes, and the trials that are like it.

namespace rrun {

// Such a run needs no supervisor, and may be on the cluster already.
bool waits_for_submitter(Ledger& ledger, const RunRecord& run);

// For such a run: returns once it is queued, or has given up with its submitter.
void follow_submitter(Session& session);

// Installs on the login node, and returns `wire::Start::environment`.
std::string install_before_queueing(Session& session, Connection& connection, const wire::Start& start);

// Adds what the scheduler has to know of the run's series.
wire::Submit with_series(wire::Submit order, Ledger& ledger, const RunRecord& run);

// For the submitter, whose `report` shows that the scheduler has it.
void record_submission(Session& session, const wire::Report& report);

// Keeps the record in step with `report`. Returns the record, and adds what the user should hear to `events`.
RunRecord note_queue(Ledger& ledger, const RunRecord& run, const wire::Report& report, EventLog& events);

}  // namespace rrun
