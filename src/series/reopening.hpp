#pragma once

#include "ledger/ledger.hpp"

namespace rrun {

// The records of a series that is over, with the members that did not succeed, or the one of that number, pending
// again.
Dossier reopened_series(Ledger& ledger, const std::string& series_id, std::optional<int> number);

// Writes those. False if none is pending.
bool reopen_series(Ledger& ledger, const std::string& series_id, std::optional<int> number);

}  // namespace rrun
