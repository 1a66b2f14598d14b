#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/text.hpp"

namespace rrun::agent {

// Every live process below this one.
std::vector<pid_t> descendants();

// Every process that was started with NAME=VALUE in its environment.
std::vector<pid_t> processes_with_variable(const std::string& assignment);

// Those that have `path` open, as far as this user may see.
std::vector<pid_t> processes_holding(const std::string& path);

// The files under `root` that these have open for writing, relative to it. One that is only appended to does not
// count, since it is of use at any length.
Words files_being_written(const std::vector<pid_t>& processes, const std::string& root);

// The fields of /proc/PID/stat after the name, which may hold anything: state, parent, group, session, terminal...
Words status_fields(pid_t pid);

// How many processes the kernel has killed for lack of memory since it booted.
std::string out_of_memory_count();

// x86_64 or arm64.
std::string own_architecture();

void signal_all(const std::vector<pid_t>& processes, int signal);

}  // namespace rrun::agent
