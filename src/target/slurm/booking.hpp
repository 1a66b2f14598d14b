#pragma once

#include "target/machine.hpp"
#include "target/slurm/cluster.hpp"

namespace rrun::slurm {

// Jobs with the same one are likely to meet the same devices.
std::string kind_of_node(const Job& job);

// What to ask of sbatch. `login` has the listing of the cluster, and the device that an earlier job has met, if any.
// Refuses what no node can ever give. Pure.
Booking book(const Job& job, const wire::Host& login);

}  // namespace rrun::slurm
