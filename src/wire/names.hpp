#pragma once

// The files and variables through which rrun, its agent and the guard work together.

// The files through which the guard (a shell script in user data) and the agent work together on an instance.
// Running and parked instances hold them, so they never change.
namespace rrun::guard_files {

inline constexpr const char* kDeadline = "/var/lib/rrun/deadline";  // Unix time, overwritten in place
inline constexpr const char* kPoweredOff = "/var/lib/rrun/off-at";  // Unix time of the guard's last power-off
inline constexpr const char* kNotice =
    "/var/lib/rrun/notice";  // in a pod: the cluster is ending it, or has ended the last
inline constexpr const char* kProcessId = "/run/rrun-guard.pid";

}  // namespace rrun::guard_files

// In the `detail` of a job's status. What its output then says that it lacks is about some package's build.
namespace rrun {
inline constexpr const char* kNotInstalled = "could not be installed, so the command never started";
}

namespace rrun {
// In the folder of a controller's job. It starts the program that fits the machine.
inline constexpr const char* kControllerScript = "controller";

// In --remote-dir.
inline constexpr const char* kSourceCacheFolder = "sources";
}  // namespace rrun

// How rrun and a dev machine's job get JupyterLab going.
namespace rrun::jupyter {

inline constexpr const char* kPortVariable = "RRUN_JUPYTER_PORT";
inline constexpr const char* kTokenVariable = "JUPYTER_TOKEN";
inline constexpr const char* kAtOnceVariable = "RRUN_JUPYTER_AT_ONCE";
inline constexpr const char* kRequestFile = ".start-jupyter";  // in $RRUN_SCRATCH, to start it later

inline constexpr const char* kInstall = R"sh(
PATH=$PATH:$HOME/.local/bin
if ! command -v jupyter-lab >/dev/null; then
  echo "rrun: installing JupyterLab" >&2
  PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet jupyterlab >&2 || exit
fi
)sh";

}  // namespace rrun::jupyter

// The variables through which rrun tells the agent, inside the job's own environment, how to start ranks.
namespace rrun::rank_variables {

inline constexpr const char* kLauncher = "RRUN_LAUNCHER";  // mpi, torchrun, deepspeed, or the one below
inline constexpr const char* kOwnMpirun = "own-mpirun";    // the command calls mpirun, on the first node only
inline constexpr const char* kProcs = "RRUN_PROCS";
inline constexpr const char* kShellPorts = "RRUN_SHELL_PORTS";  // for each node: where mpirun reaches it
inline constexpr const char* kGroupKey = "RRUN_GROUP_KEY";      // proves that a caller belongs to the run

}  // namespace rrun::rank_variables
