#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace rrun {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

// A finite number, and nothing after it.
std::optional<double> parse_number(std::string_view text);

Seconds parse_duration(std::string_view text);  // 90s, 15m, 1h30m, 2d; a bare number is seconds
int parse_gibibytes(std::string_view text);
int parse_mebibytes(std::string_view text);  // 150G, 150 GiB, 1T; a bare number is GiB
double parse_usd(std::string_view text);     // 12.50, $12.50

std::string format_duration(Seconds span);
std::string format_size(std::uint64_t bytes);
std::string format_usd(double amount);

}  // namespace rrun
