#pragma once

#include "base/text.hpp"

namespace rrun::agent::slurm {

// What the batch script runs on each node, for one try of one run. `arguments` are as `batch_script` writes them, and
// stdin has the sealed `Start`.
int run_on_node(const Words& arguments);

}  // namespace rrun::agent::slurm
