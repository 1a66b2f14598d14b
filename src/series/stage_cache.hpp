#pragma once

#include <span>
#include "ledger/ledger.hpp"

namespace rrun {

// For a stage whose turn it is, after `earlier_runs`. For each pending member whose work an earlier run has done, puts
// the results in place and marks it as cached. Returns whether there was one.
bool take_from_cache(Ledger& ledger, const RunRecord& pipeline, std::span<Member> stage, const Words& earlier_runs);
// Empty if none of the stage's members is.
std::string note_on_cached(std::span<const Member> stage);

// Leaves the stage's results folder as running the stage would have.
void copy_cached_results(Ledger& ledger, const std::string& pipeline_id, const Member& stage, const RunRecord& equal);

// Format 1 made a cached stage's folder a link to another run's, into which nothing may be written.
void unlink_from_other_run(Ledger& ledger, const fs::path& results);

}  // namespace rrun
