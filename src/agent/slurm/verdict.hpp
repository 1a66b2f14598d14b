#pragma once

#include <optional>
#include <string>

#include "agent/slurm/records.hpp"
#include "agent/slurm/scheduler.hpp"

// What has become of a job whose node has not said so itself. Pure.

namespace rrun::agent::slurm {

// The batch script writes this at each start, so that what Slurm says of one try can be told from the others.
inline constexpr std::string_view kTryBegins = "rrun: a try begins";

// Why Slurm has stopped the last try, as one of its states, or REQUEUED. Empty if the log does not say. The log is the
// only record that lasts where there is no sacct.
std::string state_in_log(std::string_view log);

// Such a job may be queued again, as the site's settings have it.
bool is_setback(std::string_view state);

// "Slurm has preempted it", and so on.
std::string describe_setback(std::string_view state);

bool is_final_state(std::string_view state);

// A job that waits for this reason will do so for ever.
bool is_hopeless(std::string_view reason);

// `state` is the last that Slurm has told, if any.
wire::JobStatus end_by_slurm(const Progress& progress, const std::string& job_id, std::string state,
                             std::string_view log);

wire::JobStatus end_of_hopeless_wait(const std::string& reason);

}  // namespace rrun::agent::slurm
