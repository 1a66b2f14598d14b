#pragma once

#include "target/machine.hpp"

namespace rrun {

// For a run whose machine has gone while nobody was looking.

// Where the cloud no longer tells when that was, bills it only until it was last heard of, or `seen_elsewhere_at`.
void bill_until_last_seen(Ledger& ledger, const std::string& run_id, Machine& machine, Instant seen_elsewhere_at = {});

// What has become of its results. A visitor cannot know.
Absence explain_absence(Ledger& ledger, const RunRecord& run, Machine& machine);

// Until when the job is known to have run.
Instant known_end(Ledger& ledger, const RunRecord& run);

}  // namespace rrun
