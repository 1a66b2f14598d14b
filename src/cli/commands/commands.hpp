#pragma once

#include "cli/context/context.hpp"

// Each returns the exit status.
namespace rrun::cli {

// Each in a file of its own
int launch_command(Context& context);
int doctor_command(Context& context);

int dev_command(Context& context);
int offers_command(Context& context);
int cost_command(Context& context);
int top_command(Context& context);
int report_command(Context& context);
int init_command(Context& context);

// inspect_commands.cpp
int ls_command(Context& context);
int show_command(Context& context);
int logs_command(Context& context);

// run_commands.cpp
int attach_command(Context& context);
int wait_command(Context& context);
int cancel_command(Context& context);
int fetch_command(Context& context);
int extend_command(Context& context);
int retry_command(Context& context);

// visit_commands.cpp
int ssh_command(Context& context);
int exec_command(Context& context);
int forward_command(Context& context);

// machine_commands.cpp
int machines_command(Context& context);
int down_command(Context& context);
int gc_command(Context& context);

}  // namespace rrun::cli
