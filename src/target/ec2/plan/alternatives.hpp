#pragma once

#include <vector>

#include "ledger/home.hpp"
#include "target/ec2/api/catalog.hpp"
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

}  // namespace rrun::ec2
