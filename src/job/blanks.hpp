#pragma once

#include <string_view>

namespace rrun {

// Within one line. To the tools whose files rrun reads, form feeds and no-break spaces are white space too.
std::string_view trim_blanks(std::string_view text);
std::string_view skip_blanks(std::string_view text);  // only at the start

}  // namespace rrun
