#pragma once

// What a job's options for devices, launchers and nodes mean together.

#include <string>

#include "job/job.hpp"

namespace rrun {

inline constexpr int kMostNodes = 32;

// The launcher that a command starts by itself, such as "mpirun". Empty if none can be seen.
std::string launcher_in(const Job& job);

// Fills in the number of nodes, and refuses what contradicts.
void check_parallelism(Job& job, bool nodes_were_given);

// The target of one node.
std::string target_of_node(const Job& job, int node);

}  // namespace rrun
