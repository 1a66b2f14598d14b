#pragma once

#include "base/fd.hpp"

namespace rrun::agent {

// Answers one connection on stdin and stdout until it ends. `home` holds the agents and the runs.
int serve(const fs::path& home);

}  // namespace rrun::agent
