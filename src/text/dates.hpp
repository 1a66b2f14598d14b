#pragma once

#include "base/time.hpp"

namespace rrun {

// Without a zone it is in UTC.
std::optional<Instant> parse_iso8601(const std::string& text);

}  // namespace rrun
