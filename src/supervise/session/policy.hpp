#pragma once

// The supervisor's decisions, as pure functions.

#include <cstdint>

#include "control/supervisor_process.hpp"
#include "ledger/records.hpp"
#include "wire/messages.hpp"

namespace rrun {

enum class Step { kStart, kAbandon, kConfirmStart, kWatch, kCollect, kLookOnly, kRelease, kCleanUp, kNothing };

// `is_relaunch`: an earlier attempt has done work, so the run is not given up for lack of a supervisor.
Step next_step(Stage stage, SupervisorMode mode, bool is_relaunch = false);

// What the machine's last report means for the run.
LifecycleEvent end_of_job(const wire::Report& report, const RunRecord& run, bool cancel_requested);

bool may_relaunch(const RunRecord& run, bool cancel_requested);

// Of a dev machine: its container or --setup has failed, or JupyterLab, which the job's own exit reports.
bool never_came_up(const RunRecord& run, const wire::Report& report);

// Whether a command has asked for the run since its machine was last known to be on.
bool was_asked_for_since_power_off(const RunRecord& run, const MachineRecord& machine);

// How long the run's machine should wait for the next launch.
Seconds time_to_keep(const RunRecord& run);

bool limit_is_near(const wire::Report& report);
bool disk_is_nearly_full(const wire::Report& report);

struct Transfer {
  std::uint64_t bytes_left = 0;
  std::uint64_t bytes_done = 0;
  Seconds elapsed{0};
};

// Whether to stop an expensive machine and collect the rest from a cheap one, which takes a few minutes itself.
bool is_too_slow(const Transfer& transfer, Seconds until_power_off);

}  // namespace rrun
