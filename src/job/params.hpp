#pragma once

#include <string>

#include "base/text.hpp"

namespace rrun {

// A param is one of these, and a later one overrides an earlier one of the same name:
//   NAME=VALUE   passes --NAME VALUE          NAME    passes --NAME alone
//   NAME+=VALUE  adds a further value to it   !NAME   passes nothing
std::string checked_param(const std::string& text);

Words params_to_arguments(const Words& params);

}  // namespace rrun
