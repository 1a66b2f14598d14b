#pragma once

#include <vector>

#include "ledger/home.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/failure.hpp"
#include "target/ec2/plan/records.hpp"

namespace rrun::ec2 {

struct Alternatives {
  std::vector<InstancePlan> plans;  // in the order of trying; never empty
  std::vector<Refusal> ruled_out;
};

// Who is asking. Alone and first, so that bad credentials give one clear error.
struct Caller {
  aws::Identity identity;
  Words regions;  // of the job, or the configured one
};
Caller identify_caller(const CloudOptions& options, const CancelCheck& cancel_check);

// A plan for each type and region that the job allows. Fails if none can work. Creates nothing.
Alternatives plan_alternatives(const Job& job, const Caller& caller, const Home& home, const CancelCheck& cancel_check);

// Where else to ask when AWS says no, and what to tell the user when there is nowhere left. Pure.

Refusal refusal_for(const InstancePlan& plan, const std::string& zone, const aws::Failure& failure);

// Whether a quota that has already said no governs this plan too.
bool is_ruled_out(const InstancePlan& plan, const std::vector<Refusal>& refusals);

// One table of all that was tried.
Error nothing_launched(const std::string& target, const std::vector<Refusal>& refusals);

// See `Proposal`.
Words describe(const Ec2Record& machine);
Words fine_print(const Ec2Record& machine);
Words warnings_for(const Job& job, const InstancePlan& plan);

}  // namespace rrun::ec2
