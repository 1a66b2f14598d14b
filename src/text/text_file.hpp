#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace rrun {

inline constexpr std::uint64_t kMaxTextFileSize = 256 * kKiB;

// Text as editors save it (byte order mark, UTF-16, CRLF or CR) turned into UTF-8 with plain newlines.
std::string normalise_text(std::string_view bytes);

// A file that a user wrote: a job file, an env file, an ignore file.
std::string read_text_file(const std::filesystem::path& path);

// Within one line. To the tools whose files rrun reads, form feeds and no-break spaces are white space too.
std::string_view trim_blanks(std::string_view text);
std::string_view skip_blanks(std::string_view text);  // only at the start

}  // namespace rrun
