#pragma once

#include "series/active_runs.hpp"

namespace rrun {

// Runs all pending trials, as many at once as the machines allow. May be begun again at any point.
void run_sweep(ActiveRuns& active);

}  // namespace rrun
