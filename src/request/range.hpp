#pragma once

#include <optional>
#include <string>

// LOW..HIGH and LOW..HIGH:log, from which --samples draws.
namespace rrun {

struct Range {
  double low = 0;
  double high = 0;
  bool is_whole = false;
  std::string scale;  // empty, or what follows the colon
};

// Nothing for any other text, such as a path.
std::optional<Range> parse_range(std::string_view text);

// `origin` is what an error calls it.
void check_range(const Range& range, const std::string& origin);

// The value that lies `share` of the way through, from 0 up to 1. Unless it is whole, it has four digits.
std::string value_in_range(const Range& range, double share);

}  // namespace rrun
