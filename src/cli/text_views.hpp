#pragma once

#include <string>
#include <vector>

#include "cli/views.hpp"

namespace rrun::cli {

// What a launch says before it creates anything.
Words plan_lines(const LaunchPlan& plan, bool dry_run);

// The limits of an EC2 run, and the worst that it can cost.
std::string budget_line(const Job& job, const Budget& budget);

// The closing lines of a run: outcome, times, cost and results.
Words summary_lines(const RunView& view);
std::string results_line(const RunRecord& run);

std::string run_details(const RunView& view);
std::string runs_table(const std::vector<RunView>& views);
std::string machines_table(const std::vector<MachineView>& machines);

}  // namespace rrun::cli
