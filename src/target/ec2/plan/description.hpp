#pragma once

#include "target/ec2/plan/records.hpp"

namespace rrun::ec2 {

// See `Proposal`.
Words describe(const Ec2Record& machine);
Words fine_print(const Ec2Record& machine);

}  // namespace rrun::ec2
