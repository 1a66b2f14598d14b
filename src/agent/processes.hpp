#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace rrun::agent {

// Every live process below this one.
std::vector<pid_t> descendants();

// Every process that was started with NAME=VALUE in its environment.
std::vector<pid_t> processes_with_variable(const std::string& assignment);

void signal_all(const std::vector<pid_t>& processes, int signal);

}  // namespace rrun::agent
