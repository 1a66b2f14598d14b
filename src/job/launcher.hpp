#pragma once

#include "job/job.hpp"

namespace rrun {

// The launcher that a command starts by itself, such as "mpirun". Empty if none can be seen.
std::string launcher_in(const Job& job);

}  // namespace rrun
