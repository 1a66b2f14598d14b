#pragma once

#include "ledger/ledger.hpp"

namespace rrun {

// An earlier run of the same files and settings, on the results of the same runs, whose own results are untouched.
std::optional<RunRecord> find_equal_run(Ledger& ledger, const Member& stage, const Words& earlier_runs);

// Leaves the stage's results folder as running the stage would have.
void copy_cached_results(Ledger& ledger, const std::string& pipeline_id, const Member& stage, const RunRecord& equal);

// Format 1 made a cached stage's folder a link to another run's, into which nothing may be written.
void unlink_from_other_run(Ledger& ledger, const fs::path& results);

}  // namespace rrun
