#pragma once

#include <string>
#include <vector>

#include "cli/views/views.hpp"

namespace rrun::cli {

// Relative to the working folder, if it is inside.
std::string short_path(const fs::path& path);

// The closing lines of a run: outcome, times, cost and results.
Words summary_lines(const RunView& view);
std::string results_line(const RunRecord& run);

std::string run_details(const RunView& view);
Words row_of_run(const RunView& view, bool shows_owner);
std::string runs_table(std::vector<Words> rows, bool shows_owners);
std::string machines_table(const std::vector<MachineView>& machines, bool shows_owners);

}  // namespace rrun::cli
