#pragma once

#include <functional>
#include <vector>

#include "agent/board.hpp"
#include "agent/run_folder.hpp"
#include "sync/results.hpp"

namespace rrun::agent {

// Makes the job's files readable and removable, by way of Docker or sudo if root wrote them.
void take_ownership(const RunFolder& folder, const RunState& state);

// The results so far. While the job runs, a file that is open for writing or has just changed is only `busy`.
Listing list_results(const RunFolder& folder, const RunState& state);

// All files of a dev machine, but for those that --setup made.
Listing list_all_files(const RunFolder& folder, const RunState& state);

void send_results(const RunFolder& folder, const std::vector<Wanted>& files, std::function<void(Batch)> send);

}  // namespace rrun::agent
