#pragma once

#include "series/active_runs.hpp"

namespace rrun {

// Runs all pending trials, as many at once as the machines allow. May be begun again at any point.
// `stage` is empty outside a pipeline.
void run_trials(ActiveRuns& active, const std::string& stage);

}  // namespace rrun
