#pragma once

#include "agent/state/run_folder.hpp"
#include "agent/state/run_state.hpp"
#include "sync/results.hpp"
#include "sync/two_way.hpp"

// The machine's side of a dev machine's two-way sync. See sync/folder_sync.hpp.
namespace rrun::agent {

// All files but for those that --setup made. One that has changed after `quiet_since` counts as busy, since a program
// that opens it again and again may have written only half of it.
Listing list_all_files(const RunFolder& folder, const RunState& state, Instant quiet_since);

// Moves the overlay `wire::kEdits` into the folder. Whatever is in the way and was not expected gets another name,
// under which a process that has it open goes on writing.
Edited apply_edits(const RunFolder& folder, const Edit& edit);

}  // namespace rrun::agent
