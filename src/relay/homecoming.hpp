#pragma once

#include "ledger/ledger.hpp"

namespace rrun::relay {

// For a controller whose machine is gone: turns its copies into runs of this computer's own, which go on from what is
// known of them. It may be repeated.
void bring_home(Ledger& ledger, const RunRecord& controller, const CancelCheck& cancel_check);

}  // namespace rrun::relay
