#pragma once

#include "job/option.hpp"

namespace rrun::ec2 {

std::vector<Option> all_options();
void check_options(const Job& job);

// With commas between them.
std::string checked_regions(const std::string& text);

}  // namespace rrun::ec2
