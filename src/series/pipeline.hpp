#pragma once

#include "series/active_runs.hpp"

namespace rrun {

// Runs the stages one after another, each only once the one before has succeeded. May be begun again at any point.
void run_pipeline(ActiveRuns& active);

}  // namespace rrun
