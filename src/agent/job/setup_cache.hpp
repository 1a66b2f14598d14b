#pragma once

#include "agent/state/run_folder.hpp"
#include "base/process.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// What --setup did to the variables, the working folder and a container's /tmp, for the next run in the workspace.

// Before --setup: notes in `variables` what is needed to tell its changes.
void mark_before_setup(Variables& variables, const wire::Start& start);

// After it, or in its place: takes that note out of `variables`, and keeps the changes unless they hold a secret.
void remember_setup(const RunFolder& folder, Variables& variables);

// Applies the changes again. False if none are kept.
bool recall_setup(const RunFolder& folder, Command& command);

// In a kept container: removes what the last job left in /tmp.
void clear_temporary_files(const RunFolder& folder);

}  // namespace rrun::agent
