#pragma once

#include "ledger/ledger.hpp"
#include "supervise/session/policy.hpp"

namespace rrun {

// The supervisor of a sweep or a pipeline. It launches runs, and each has a supervisor of its own.
void conduct(Ledger& ledger, const std::string& series_id, Errand errand);

}  // namespace rrun
