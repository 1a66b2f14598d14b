#include "text/dates.hpp"

#include <date/date.h>
#include <sstream>

namespace rrun {

std::optional<Instant> parse_iso8601(const std::string& text) {
  for (const char* form : {"%FT%T%Ez", "%F %T%Ez", "%FT%T", "%F %T"}) {
    std::istringstream stream(text);
    date::sys_time<std::chrono::microseconds> instant;
    if (date::from_stream(stream, form, instant)) return std::chrono::floor<std::chrono::seconds>(instant);
  }
  return std::nullopt;
}

}  // namespace rrun
