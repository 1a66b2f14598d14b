#pragma once

#include <functional>
#include <vector>

#include "agent/state/run_folder.hpp"
#include "agent/state/run_state.hpp"
#include "sync/results.hpp"

namespace rrun::agent {

// Makes the job's files readable and removable, by way of Docker or sudo if root wrote them.
void take_ownership(const RunFolder& folder, const RunState& state);

// The results so far. While the job runs, a file that is open for writing or has just changed is only `busy`.
Listing list_results(const RunFolder& folder, const RunState& state);

// The files that are no results only because a spot notice has cut them, or their checkpoint, off.
Listing list_unfinished(const RunFolder& folder, const RunState& state);

bool is_being_written(const fs::path& root, const Entry& entry);

void send_results(const RunFolder& folder, const std::vector<Wanted>& files, std::function<void(Batch)> send);

// Makes all that the job wrote belong to, and readable by, the owner of the run. False if that takes root.
bool chown_back(const RunFolder& folder);

}  // namespace rrun::agent
