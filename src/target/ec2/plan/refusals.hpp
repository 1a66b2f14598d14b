#pragma once

#include <vector>

#include "target/ec2/api/failure.hpp"
#include "target/ec2/plan/records.hpp"

namespace rrun::ec2 {

// Where else to ask when AWS says no, and what to tell the user when there is nowhere left. Pure.

Refusal refusal_for(const InstancePlan& plan, const std::string& zone, const aws::Failure& failure);

// Whether a quota that has already said no governs this plan too.
bool is_ruled_out(const InstancePlan& plan, const std::vector<Refusal>& refusals);

// One table of all that was tried.
Error nothing_launched(const std::string& target, const std::vector<Refusal>& refusals);

}  // namespace rrun::ec2
