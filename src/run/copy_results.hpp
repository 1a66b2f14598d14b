#pragma once

#include <cstdint>
#include <functional>

#include "ledger/home.hpp"
#include "ledger/records.hpp"
#include "run/agent_link.hpp"
#include "sync/results_folder.hpp"

namespace rrun {

inline constexpr const char* kDefaultResultsFolder = "rrun-results";

struct Copied {
  Listing listing;
  Words missing;
  Words diverted;
};

// Told how many bytes are here, and how many there are, of the files that were not here whole.
using CopyProgress = std::function<void(std::uint64_t done, std::uint64_t total)>;

// One pass that brings the results folder up to date with the machine. It resumes where an earlier one broke off.
Copied copy_results(AgentLink& link, const RunRecord& run, const RunFiles& files, const CopyProgress& progress);

}  // namespace rrun
