#pragma once

#include <vector>

#include "ledger/home.hpp"
#include "preflight/preflight.hpp"

namespace rrun {

// The checks that come before a job, alone, on one of the user's own hosts. Leaves nothing there but the agent.
std::vector<Check> examine_host(const Job& job, const std::string& target, const Home& home,
                                const Checkpoint& checkpoint);

}  // namespace rrun
