#pragma once

#include <vector>

#include "job/job.hpp"

// How long a controller may live, and how much of the cap it gets. Both are pure.
namespace rrun {

// As if all of `jobs` ran one after another, each to its limit and through all its relaunches.
Seconds time_for_controller(const std::vector<Job>& jobs);

// Enough to outlast work that spends the rest of `cap` on its cheapest machine. For a tiny cap, that is more than all.
double share_for_controller(double cap, double controller_hourly_usd, double work_hourly_usd,
                            const std::vector<Job>& jobs);

}  // namespace rrun
