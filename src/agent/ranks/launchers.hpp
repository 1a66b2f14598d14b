#pragma once

#include "agent/state/run_folder.hpp"
#include "base/process.hpp"

namespace rrun::agent {

// The command that starts the job on this node under the launcher that `variables` name, with the files that it needs.
// Every engine starts `rrun-agent rank`, and the user's words go around it in a variable, so that none can change them.
Command launcher_command(const RunFolder& folder, const Words& command, Variables variables);

}  // namespace rrun::agent
