#pragma once

// The variables through which rrun tells the agent, inside the job's own environment, how to start ranks.
namespace rrun::rank_variables {

inline constexpr const char* kLauncher = "RRUN_LAUNCHER";  // mpi, torchrun, deepspeed, or the one below
inline constexpr const char* kOwnMpirun = "own-mpirun";    // the command calls mpirun, on the first node only
inline constexpr const char* kProcs = "RRUN_PROCS";
inline constexpr const char* kShellPorts = "RRUN_SHELL_PORTS";  // for each node: where mpirun reaches it
inline constexpr const char* kGroupKey = "RRUN_GROUP_KEY";      // proves that a caller belongs to the run

}  // namespace rrun::rank_variables
