#pragma once

#include <string>
#include <string_view>

namespace rrun {

std::string to_base64(std::string_view bytes);
std::string from_base64(const std::string& text);  // empty if it is none

}  // namespace rrun
