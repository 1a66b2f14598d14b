#pragma once

#include "ledger/ledger.hpp"

namespace rrun {

// For --from-stage: what the newest pipeline of the same folder has made of the `members` before that stage. Fails
// unless one has the results of all those stages.
std::vector<Member> earlier_stages(const Home& home, const std::vector<Member>& members, const std::string& from_stage);

// Those get no fingerprint, since they are not what today's files would make.
inline bool is_borrowed(const Member& stage) { return stage.fingerprint.empty(); }

// Puts the results of those in place, and marks the first of `members` as cached. Returns what to tell the user.
Words take_earlier_stages(Ledger& ledger, const RunRecord& pipeline, std::vector<Member>& members,
                          const std::vector<Member>& taken);

}  // namespace rrun
