#pragma once

#include "agent/state/run_folder.hpp"

namespace rrun::agent {

// `rrun ssh` and `rrun exec`: a command beside the job, in its container and folder and with its variables.

// On the host. `encoded` is the command's words in base64, with NUL between them; none means a shell.
int exec_outside(const RunFolder& folder, const std::string& encoded);

// Where the job is. Ends the command when the lock on `ticket` is free, since Docker passes no hang-up on.
int exec_inside(const RunFolder& folder, const std::string& ticket, const std::string& encoded);

}  // namespace rrun::agent
