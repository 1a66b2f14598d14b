#pragma once

#include "ledger/ledger.hpp"

namespace rrun {

// The folders in which a run, with its nodes and members, has set files aside. See sync/results_folder.hpp.
std::vector<fs::path> aside_folders(Ledger& ledger, const RunRecord& run);

void remove_aside_folder(const fs::path& folder);

}  // namespace rrun
