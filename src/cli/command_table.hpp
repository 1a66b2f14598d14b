#pragma once

#include "cli/context/context.hpp"

namespace rrun::cli {

const std::vector<CommandSpec>& all_commands();

// Those that print the tables of commands and options in another form.
int completion_command(Context& context);
int schema_command(Context& context);
int manual_command(Context& context);

}  // namespace rrun::cli
