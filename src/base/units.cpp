#include "base/units.hpp"

#include <array>
#include <cmath>
#include <cstdlib>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rrun {
namespace {

constexpr std::string_view kDigits = "0123456789.";

struct Quantity {
  std::optional<double> amount;
  std::string unit;
};

// Takes "1.5 h" off the front of `text`.
Quantity take_quantity(std::string_view& text) {
  const auto unit_start = std::min(text.find_first_not_of(kDigits), text.size());
  const auto unit_end = std::min(text.find_first_of(kDigits, unit_start), text.size());
  Quantity quantity{parse_number(text.substr(0, unit_start)),
                    to_lower(trim(text.substr(unit_start, unit_end - unit_start)))};
  text.remove_prefix(unit_end);
  return quantity;
}

std::optional<double> seconds_per(const std::string& unit) {
  static const std::map<std::string, double> kUnits = {{"ms", 0.001}, {"s", 1},       {"sec", 1},     {"second", 1},
                                                       {"m", 60},     {"min", 60},    {"minute", 60}, {"h", 3600},
                                                       {"hr", 3600},  {"hour", 3600}, {"d", 86400},   {"day", 86400}};
  auto found = kUnits.find(unit);
  if (found == kUnits.end() && unit.size() > 2 && unit.back() == 's')
    found = kUnits.find(unit.substr(0, unit.size() - 1));
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789.eE+-") != std::string_view::npos) return std::nullopt;
  const std::string terminated(text);
  char* end = nullptr;
  const double number = std::strtod(terminated.c_str(), &end);
  return *end == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

Seconds parse_duration(std::string_view text) {
  constexpr double kTenYears = 10 * 365 * 86400.0;
  std::string_view rest = trim(text);
  std::optional<double> total = parse_number(rest);
  if (!total && !rest.empty()) {
    for (total = 0; total && !rest.empty();) {
      const Quantity part = take_quantity(rest);
      const auto scale = seconds_per(part.unit);
      total = part.amount && scale ? std::optional(*total + *part.amount * *scale) : std::nullopt;
    }
  }
  if (!total || *total < 0 || *total > kTenYears)
    throw Error(fmt::format("{} is not a duration", in_quotes(text)), "Write it like 30s, 15m, 1h30m or 2d.");
  return Seconds(*total);
}

namespace {

// 0 if it is no size.
double gibibytes_in(std::string_view text) {
  constexpr double kMib = 1.0 / 1024;
  static const std::map<std::string, double> kUnits = {
      {"m", kMib}, {"mb", kMib}, {"mi", kMib}, {"mib", kMib}, {"", 1},      {"g", 1},     {"gb", 1},
      {"gi", 1},   {"gib", 1},   {"t", 1024},  {"tb", 1024},  {"ti", 1024}, {"tib", 1024}};

  std::string_view rest = trim(text);
  const Quantity size = take_quantity(rest);
  return rest.empty() && size.amount && kUnits.contains(size.unit) ? *size.amount * kUnits.at(size.unit) : 0;
}

}  // namespace

int parse_mebibytes(std::string_view text) {
  const double mebibytes = 1024 * gibibytes_in(text);
  if (mebibytes < 1 || mebibytes > 1e9)
    throw Error(fmt::format("{} is not an amount of memory", in_quotes(text)), "Write it like 32G or 500M.");
  return static_cast<int>(std::ceil(mebibytes));
}

int parse_gibibytes(std::string_view text) {
  constexpr double kLargestVolume = 65536;
  const double gibibytes = gibibytes_in(text);
  if (gibibytes < 1 || gibibytes > kLargestVolume)
    throw Error(fmt::format("{} is not a disk size from 1G to 64T", in_quotes(text)), "Write it like 150G or 1T.");
  return static_cast<int>(std::ceil(gibibytes));
}

double parse_usd(std::string_view text) {
  std::string_view digits = trim(text);
  if (digits.starts_with('$')) digits.remove_prefix(1);
  const auto amount = parse_number(digits);
  if (!amount || *amount <= 0) {
    throw Error(fmt::format("{} is not an amount of US dollars above zero", in_quotes(text)),
                "Write it like 25 or 7.50.");
  }
  return *amount;
}

std::string format_duration(Seconds span) {
  if (!is_finite(span)) return "none";
  if (span < Seconds(9.95)) return fmt::format("{:.1f}s", std::max(span.count(), 0.0));
  const auto seconds = std::llround(span.count());
  if (seconds < 60) return fmt::format("{}s", seconds);
  const bool hours = seconds >= 3600;
  const auto count = hours ? (seconds + 30) / 60 : seconds;
  const std::string large = fmt::format("{}{}", count / 60, hours ? 'h' : 'm');
  return count % 60 == 0 ? large : fmt::format("{}{:02}{}", large, count % 60, hours ? 'm' : 's');
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits.at(unit));
}

std::string format_usd(double amount) { return fmt::format("${:.{}f}", amount, amount > 0 && amount < 0.1 ? 4 : 2); }

}  // namespace rrun
