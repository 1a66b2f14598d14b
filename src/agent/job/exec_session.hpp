#pragma once

#include "agent/state/run_folder.hpp"
#include "base/text.hpp"

namespace rrun::agent {

// `rrun ssh` and `rrun exec`: a command beside the job, in its container and folder and with its variables.

// In base64, as the agent of a container from an earlier release expects them. No words mean a shell.
std::string encode_words(const Words& words);
Words decode_words(const std::string& encoded);

// On the host.
int exec_outside(const RunFolder& folder, const std::string& encoded);

// Where the job is. Ends the command when the lock on `ticket` is free, since Docker passes no hang-up on.
int exec_inside(const RunFolder& folder, const std::string& ticket, const std::string& encoded);

}  // namespace rrun::agent
