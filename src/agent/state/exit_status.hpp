#pragma once

#include "agent/state/run_folder.hpp"

// How `init` tells the keeper what became of the job, since Docker's own exit statuses look like a job's.
// It is the job's exit status, or one of these.
namespace rrun::agent::exit_status {

inline constexpr int kNotEntered = -1;
inline constexpr int kRunning = -2;
inline constexpr int kShutDown = -3;  // a signal from outside ended it

void write(const RunFolder& folder, int exit_status);
int read(const RunFolder& folder);

}  // namespace rrun::agent::exit_status
