#pragma once

#include <optional>

#include "cli/context/invocation.hpp"

namespace rrun::cli {

// Nothing if the command line asked only for help or the version, which are then printed.
std::optional<Invocation> parse_command_line(const Words& words);

}  // namespace rrun::cli
