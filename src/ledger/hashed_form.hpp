#pragma once

#include <string>

#include "job/job.hpp"

namespace rrun {

// What stands for a job in hashes that are stored, which every release must compute alike.
std::string hashed_form(const Job& job);

}  // namespace rrun
