#pragma once

#include <span>
#include "ledger/ledger.hpp"

namespace rrun {

// For a stage whose turn it is, after `earlier_runs`. For each pending member whose work an earlier run has done, puts
// the results in place and marks it as cached. Returns whether there was one.
bool take_from_cache(Ledger& ledger, const RunRecord& pipeline, std::span<Member> stage, const Words& earlier_runs);
// Empty if none of the stage's members is.
std::string note_on_cached(std::span<const Member> stage);

// For --from-stage: what the newest pipeline of the same folder has made of the `members` before that stage. Fails
// unless one has the results of all those stages.
std::vector<Member> earlier_stages(const Home& home, const std::vector<Member>& members, const std::string& from_stage);

// Those get no fingerprint, since they are not what today's files would make.
inline bool is_borrowed(const Member& stage) { return stage.fingerprint.empty(); }

// Puts the results of those in place, and marks the first of `members` as cached. Returns what to tell the user.
Words take_earlier_stages(Ledger& ledger, const RunRecord& pipeline, std::vector<Member>& members,
                          const std::vector<Member>& taken);

}  // namespace rrun
