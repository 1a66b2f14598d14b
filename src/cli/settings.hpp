#pragma once

#include "cli/command.hpp"
#include "job/options.hpp"

namespace rrun::cli {

// The job file, then the overlay, then the flags.
Settings gather_settings(const Invocation& invocation);

}  // namespace rrun::cli
