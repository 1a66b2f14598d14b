#pragma once

#include <vector>

#include "job/option.hpp"

namespace rrun::slurm {

std::vector<Option> options();

// Those of --slurm-arg, each as --NAME or --NAME=VALUE if it has a meaning for rrun.
Words extra_arguments(const Job& job);

}  // namespace rrun::slurm
