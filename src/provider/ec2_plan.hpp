#pragma once

#include "job/job.hpp"
#include "ledger/records.hpp"

namespace rrun {

// Looks up all that a launch needs, and refuses one that cannot work. Creates nothing.
InstancePlan plan_instance(const Job& job, const Checkpoint& checkpoint);

inline bool is_burstable(const std::string& type) { return type.starts_with('t') && !type.starts_with("trn"); }

}  // namespace rrun
