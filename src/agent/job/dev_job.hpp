#pragma once

#include "agent/state/run_folder.hpp"

namespace rrun::agent {

// The job of a dev machine: runs JupyterLab if it is wanted, and notes whenever anything in here is at work.
int run_dev_job(const RunFolder& folder);

}  // namespace rrun::agent
