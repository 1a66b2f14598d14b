#pragma once

#include "target/backend.hpp"

namespace rrun::ec2 {

// Prints the least that rrun needs, as JSON. That can change or end only what carries rrun's tag.
Tool iam_policy_tool();

}  // namespace rrun::ec2
