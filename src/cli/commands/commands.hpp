#pragma once

// Each returns the exit status.

#include "cli/context/context.hpp"

namespace rrun::cli {

// launch.cpp, dev.cpp and top.cpp
int launch_command(Context& context);
int dev_command(Context& context);
int top_command(Context& context);

// setup.cpp
int init_command(Context& context);
int doctor_command(Context& context);
int setup_command(Context& context);

// money.cpp
int offers_command(Context& context);
int cost_command(Context& context);

// inspect.cpp
int ls_command(Context& context);
int show_command(Context& context);
int logs_command(Context& context);
int report_command(Context& context);

// runs.cpp
int attach_command(Context& context);
int wait_command(Context& context);
int cancel_command(Context& context);
int extend_command(Context& context);
int retry_command(Context& context);

// fetch.cpp
int fetch_command(Context& context);

// machines.cpp and down.cpp
int machines_command(Context& context);
int down_command(Context& context);
int gc_command(Context& context);

// exec.cpp
int ssh_command(Context& context);
int exec_command(Context& context);
int forward_command(Context& context);

// Reports what could not be searched, and returns the exit status that follows from it.
int report_problems(Context& context, const Discovery& discovery);
std::string where_searched(const Discovery& discovery);

// Launches a single job, and follows it as `request` says.
int launch_job(Context& context, LaunchRequest request);

// Runs `words`, or a shell, beside a run's job, on this command's own streams. Returns its exit status.
int exec_beside_job(Context& context, const RunRecord& run, const Words& words);

// The same with no input, and only stderr.
int exec_unattended(Context& context, const RunRecord& run, const Words& words);

}  // namespace rrun::cli
