#include "request/range.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun {

std::optional<Range> parse_range(std::string_view text) {
  const std::string_view ends = text.substr(0, text.find(':'));
  const auto dots = ends.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const auto low = parse_number(trim(ends.substr(0, dots)));
  const auto high = parse_number(trim(ends.substr(dots + 2)));
  if (!low || !high) return std::nullopt;
  return Range{*low, *high, !contains_any(replace_all(ends, "..", ""), {".", "e", "E"}),
               std::string(trim(text.substr(std::min(ends.size() + 1, text.size()))))};
}

void check_range(const Range& range, const std::string& origin) {
  const char* fault = !is_one_of(range.scale, {"", "log"})     ? "has a scale other than log"
                      : range.low >= range.high                ? "does not go from low to high"
                      : !std::isfinite(range.high - range.low) ? "is too wide"
                      : range.scale == "log" && range.low <= 0 ? "must be above 0 to be drawn on a log scale"
                                                               : nullptr;
  if (fault != nullptr)
    throw Error(fmt::format("--matrix: the range {} {}", in_quotes(origin), fault),
                "Write it like 16..256 or 1e-5..1e-2:log.");
}

std::string value_in_range(const Range& range, double share) {
  const double end = range.high + (range.is_whole ? 1 : 0);
  const double value = range.scale == "log" ? std::exp(std::lerp(std::log(range.low), std::log(end), share))
                                            : std::lerp(range.low, end, share);
  if (range.is_whole) return fmt::format("{:.0f}", std::clamp(std::floor(value), range.low, range.high));
  // A narrow range needs more of them.
  const double size = std::max(std::abs(range.low), std::abs(range.high));
  const int digits = 4 + std::max(static_cast<int>(std::log10(size / (range.high - range.low))), 0);
  const double rounded = parse_number(fmt::format("{:.{}g}", value, digits)).value_or(value);
  return fmt::format("{}", std::clamp(rounded, range.low, range.high));
}

}  // namespace rrun
