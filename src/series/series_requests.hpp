#pragma once

#include "control/requests.hpp"

namespace rrun {

// Whether a scheduler has all of a series that it can have by now, so that this computer may be turned off.
bool is_handed_over(Ledger& ledger, const RunRecord& series);

// The first member of a series that did not get into a scheduler's queue, if any.
std::optional<RunRecord> first_refused(Ledger& ledger, const RunRecord& run);

// Has a member's supervisor do `errand`. One that was started just for that is not left with a login node's connection.
void with_supervisor(Ledger& ledger, const RunRecord& member, const std::function<void()>& errand);

// Raises the limits of a series, of what it runs now and of what it has yet to run. More money is divided among its
// machines. Returns once each has agreed.
void extend_series(Ledger& ledger, const std::string& series_id, const Extension& extension,
                   const CancelCheck& cancel_check);

}  // namespace rrun
