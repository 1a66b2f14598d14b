#pragma once

#include "agent/state/run_folder.hpp"

namespace rrun::agent {

// Makes all that the job wrote belong to, and readable by, the owner of the run. False if that takes root.
bool chown_back(const RunFolder& folder);

}  // namespace rrun::agent
