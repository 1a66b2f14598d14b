#pragma once

#include "agent/state/run_folder.hpp"
#include "base/text.hpp"

namespace rrun::agent {

// Reads a `Start` from stdin, runs the job, and stays until its whole process tree is gone. The end of stdin means
// "stop": it reaches into a container, and comes by itself when the keeper dies.
int init(const RunFolder& folder);

// Runs after --setup: what differs from the folder as it is now will be the results. Then becomes `command`.
int begin(const RunFolder& folder, const Words& command);

}  // namespace rrun::agent
