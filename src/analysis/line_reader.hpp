#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace rrun {

// Visits the lines of a file of any size, the last one even if it has no newline. A missing file has none, and a line
// of more than a mebibyte is skipped.
void for_each_line(const fs::path& path, const std::function<void(std::string_view)>& visit);

// The last `most` bytes of a file, from the start of a line if there is one.
std::string read_end_of(const fs::path& path, std::uint64_t most);

}  // namespace rrun
