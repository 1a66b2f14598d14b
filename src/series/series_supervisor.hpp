#pragma once

#include "ledger/ledger.hpp"
#include "supervise/session/policy.hpp"

namespace rrun {

// Like `supervise`, but also for a sweep or a pipeline. Those launch runs, each with a supervisor of its own.
void supervise_any(Ledger& ledger, const std::string& run_id, SupervisorMode mode,
                   const std::optional<Payload>& payload);

// For an unattended series of another computer: records its end if no machine of it is left.
void end_visit_if_over(Ledger& ledger, const RunRecord& series);

}  // namespace rrun
