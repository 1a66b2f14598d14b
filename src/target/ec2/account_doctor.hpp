#pragma once

#include "ledger/home.hpp"
#include "preflight/preflight.hpp"

namespace rrun {

// What a first launch in an account usually fails on. Creates nothing. Without an EC2 target, for a t3.micro.
std::vector<Check> examine_account(Job job, const Home& home, const Checkpoint& checkpoint);

// Whether this computer has been set up for AWS at all.
bool has_aws_settings();

}  // namespace rrun
