#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace rrun {

// 128-bit XXH3 in hexadecimal: tells contents apart, but is no defence against a forger.
std::string content_hash(std::string_view bytes);
std::string content_hash_of_prefix(int file, std::uint64_t length);

using WideHash = std::array<char, 16>;
// The same as bytes.
WideHash wide_hash(std::string_view bytes);

// Random lower-case letters and digits, without those that are easily misread.
std::string random_id(std::size_t length);

}  // namespace rrun
