#pragma once

#include <string>
#include <string_view>

#include "base/environment.hpp"

namespace rrun {

// Reads NAME=VALUE lines with comments, `export` and quotes, as python-dotenv and Docker Compose do; where those
// differ, as a shell does. Nothing is expanded, and no message shows a value.
// A name alone takes its value from `outside`, as in Docker's env files.
Variables parse_env_file(std::string_view text, const std::string& name, const Variables& outside);

}  // namespace rrun
