#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace rrun {

// One word that a POSIX shell reads back as exactly `text`.
std::string shell_quote(std::string_view text);
std::string shell_join(const Words& words);

// Splits at white space, honouring quotes and backslashes. Nothing is expanded.
Words shell_split(std::string_view line);

}  // namespace rrun
