#pragma once

#include <cstdint>
#include <functional>

#include "ledger/home.hpp"
#include "ledger/records.hpp"
#include "sync/results_folder.hpp"
#include "transport/agent_link.hpp"

namespace rrun {

struct Copied {
  Listing listing;
  Words missing;
  std::uint64_t downloaded_bytes = 0;
  Words warnings;
  Problem problem;  // with some files, which has not held up the others
};

// Told how many bytes are here, and how many there are, of the files that were not here whole.
using CopyProgress = std::function<void(std::uint64_t done, std::uint64_t total)>;

// One pass that brings the results folder up to date with the machine. It resumes where an earlier one broke off.
Copied copy_results(AgentLink& link, const RunRecord& run, const RunFiles& files, const CopyProgress& progress = {});

// Returns whether the job is still running.
bool ask_for_listing(AgentLink& link, const wire::List& request, Listing& listing);

void download(AgentLink& link, const std::vector<Wanted>& wanted, const std::function<void(const Batch&)>& take);

// Also keeps the default place for results out of git.
ResultsFolder open_results(const RunRecord& run, const RunFiles& files);

// Counts as busy what has not arrived whole, with the rest of its checkpoint.
void leave_incomplete_for_later(ResultsFolder& folder, Listing& listing, const Words& checkpoints);

// For the files that a spot notice has cut off. They are neither restored nor put in the place of a whole version.
fs::path make_unfinished_folder(const RunRecord& run, int attempt);
std::string unfinished_warning(const RunRecord& run, int attempt, const Words& paths);

Words warnings_about(const ResultsFolder::Published& published);

// Removes what was received earlier, and is gone from `listing` for good.
void follow_deletions(ResultsFolder& folder, const Listing& listing, bool is_final);

}  // namespace rrun
