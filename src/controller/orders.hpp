#pragma once

#include "control/follower.hpp"
#include "relay/messages.hpp"

namespace rrun {

// Raises the limits of a run, a sweep or a pipeline, wherever it is supervised. Returns once its machines have agreed.
void extend(Ledger& ledger, const std::string& run_id, Extension extension, const Audience& audience,
            const CancelCheck& cancel_check);

// Has the controller of a run give up its job and results. The caller does so itself if the run is no longer there.
void discard_there(Ledger& ledger, const std::string& run_id, const CancelCheck& cancel_check);

// On a controller: all orders that have come, and have no answer yet.
void carry_out_orders(Ledger& ledger);

}  // namespace rrun
