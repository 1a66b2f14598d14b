#pragma once

#include "job/option.hpp"

namespace rrun::kube {

std::vector<Option> options();

void check_options(const Job& job);

}  // namespace rrun::kube
