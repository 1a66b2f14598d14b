#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.hpp"

// The part of a machine that a scheduler has given to this process, in either version of Linux's control groups.
namespace rrun::agent::control_group {

struct Memory {
  std::uint64_t used = 0;  // without files that the kernel can drop
  std::uint64_t limit = 0;
};

// Nothing if no group around this process has a limit below `of_machine`.
std::optional<Memory> memory(std::uint64_t of_machine);
std::optional<Seconds> processor_time();

// Changes whenever the kernel kills a process for lack of memory: in this group if it counts them, else anywhere.
std::string out_of_memory_count();

}  // namespace rrun::agent::control_group
