#pragma once

#include "ledger/ledger.hpp"

namespace rrun {

// A controller's job: unpacks the parcel around the ledger's home, and sees the work in it to its end. Throws if it has
// to leave something to the user's computer.
void control(Ledger& ledger, const Words& notify);

}  // namespace rrun
