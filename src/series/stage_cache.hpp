#pragma once

#include "ledger/ledger.hpp"

namespace rrun {

// For a stage whose turn it is, after `earlier_runs`. If an earlier run has done the same, puts its results in place,
// marks the stage as cached and returns true.
bool take_from_cache(Ledger& ledger, const RunRecord& pipeline, Member& stage, const Words& earlier_runs);
std::string note_on_cached(const Member& stage);

}  // namespace rrun
