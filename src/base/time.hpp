#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <functional>
#include <limits>
#include <optional>
#include <string>

namespace rrun {

using namespace std::chrono_literals;

// Wall-clock time throughout: bills and deadlines go on while a laptop sleeps.
using Seconds = std::chrono::duration<double>;
using Instant = std::chrono::time_point<std::chrono::system_clock, Seconds>;

// "No limit" is infinity, so limits combine with plain arithmetic and std::min.
inline constexpr Seconds kForever{std::numeric_limits<double>::infinity()};
inline constexpr Instant kNever{kForever};

inline bool is_finite(Seconds span) { return span.count() < kForever.count(); }
inline bool is_finite(Instant instant) { return is_finite(instant.time_since_epoch()); }

// Of a file's time. One before 1970 or after 2255, which would overflow, counts as that year.
inline std::int64_t in_nanoseconds(const timespec& time) {
  constexpr std::int64_t kLatestSecond = 9'000'000'000;
  return std::clamp<std::int64_t>(time.tv_sec, 0, kLatestSecond) * 1'000'000'000 + time.tv_nsec;
}
inline Instant to_instant(const timespec& time) { return Instant(std::chrono::nanoseconds(in_nanoseconds(time))); }

Instant now();
std::string to_iso8601(Instant instant);
std::string to_local_time(Instant instant);

// Called about ten times a second by everything that waits. It ends the wait by throwing.
using CancelCheck = std::function<void()>;
inline constexpr Seconds kCancelCheckInterval{0.1};

void pause(Seconds span, const CancelCheck& cancel_check = {});

// Delays that grow up to a ceiling, with jitter so that many clients do not retry in step.
class Backoff {
 public:
  Backoff(Seconds first, Seconds ceiling) : delay_(first), ceiling_(ceiling) {}
  Seconds next();

 private:
  Seconds delay_;
  Seconds ceiling_;
};

}  // namespace rrun
