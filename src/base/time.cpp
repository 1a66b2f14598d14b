#include "base/time.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/runtime.hpp"

namespace rrun {
namespace {

std::string format_time(Instant instant, const char* pattern, std::tm* (*split)(const std::time_t*, std::tm*)) {
  const auto whole = static_cast<std::time_t>(instant.time_since_epoch().count());
  std::tm parts{};
  split(&whole, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

}  // namespace

Instant now() { return runtime->now(); }

std::string to_iso8601(Instant instant) { return format_time(instant, "%Y-%m-%dT%H:%M:%SZ", gmtime_r); }

std::string to_local_time(Instant instant) { return format_time(instant, "%Y-%m-%d %H:%M", localtime_r); }

void pause(Seconds span, const CancelCheck& cancel_check) {
  const Instant end = now() + span;
  while (true) {
    if (cancel_check) cancel_check();
    const Seconds left = end - now();
    if (left <= 0s) return;
    runtime->sleep(std::min(left, kCancelCheckInterval));
  }
}

Seconds Backoff::next() {
  const Seconds delay = delay_ * (0.5 + runtime->random() % 501 / 1000.0);
  delay_ = std::min(delay_ * 2, ceiling_);
  return delay;
}

}  // namespace rrun
