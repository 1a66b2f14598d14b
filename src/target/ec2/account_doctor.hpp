#pragma once

#include "job/job.hpp"
#include "ledger/home.hpp"
#include "target/check.hpp"

namespace rrun::ec2 {

// What a first launch in an account usually fails on. Creates nothing.
std::vector<Check> examine_account(const Job& job, const Home& home, const CancelCheck& cancel_check);

// Whether this computer has been set up for AWS at all.
bool has_aws_settings();

}  // namespace rrun::ec2
