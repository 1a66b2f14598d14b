#pragma once

#include "cli/context/invocation.hpp"
#include "request/options.hpp"

namespace rrun::cli {

// The job file, then the overlay, then the flags.
Settings gather_settings(const Invocation& invocation);

}  // namespace rrun::cli
