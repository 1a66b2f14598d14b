#pragma once

#include "base/codec.hpp"
#include "wire/messages.hpp"

// The parts of messages that the agent also stores.
namespace rrun::wire {

RRUN_FIELDS(Terms, guarded, boot_timeout, hold, grace, max_time, start_within, stop_within, power_off_within,
            idle_timeout, on_ec2, spot)
RRUN_FIELDS(JobStatus, phase, ending, exit_code, detail, started_at, ended_at, failed_rank, rank_failed_at,
            ran_out_of_memory)

}  // namespace rrun::wire
