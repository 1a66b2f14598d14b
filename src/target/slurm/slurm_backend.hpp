#pragma once

#include <memory>

#include "target/backend.hpp"

namespace rrun::slurm {

// A Slurm cluster, through its login node or from that node itself. See docs/internals/slurm.md.
std::unique_ptr<Backend> make_backend();

}  // namespace rrun::slurm
