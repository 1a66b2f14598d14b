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

// Tells whether a file of the job's folder is being written. Leases do not reach another host, so a job that runs on
// one lists its open files this often.
std::function<bool(const Entry&)> test_for_writers(const RunFolder& folder);
inline constexpr Seconds kOpenFilesInterval = 1s;

// Of a file that has NUL between them.
Words words_in(const fs::path& file);

void send_results(const RunFolder& folder, const std::vector<Wanted>& files, std::function<void(Batch)> send);

// Makes all that the job wrote belong to, and readable by, the owner of the run. False if that takes root.
bool chown_back(const RunFolder& folder);

}  // namespace rrun::agent
