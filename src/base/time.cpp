#include "base/time.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <random>
#include <string_view>
#include <thread>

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

Instant now() { return std::chrono::system_clock::now(); }

std::string to_iso8601(Instant instant) { return format_time(instant, "%Y-%m-%dT%H:%M:%SZ", gmtime_r); }

std::string to_local_time(Instant instant) { return format_time(instant, "%Y-%m-%d %H:%M", localtime_r); }

void pause(Seconds span, const CancelCheck& cancel_check) {
  const Instant end = now() + span;
  while (true) {
    if (cancel_check) cancel_check();
    const Seconds left = end - now();
    if (left <= 0s) return;
    std::this_thread::sleep_for(std::min(left, kCancelCheckInterval));
  }
}

Seconds Backoff::next() {
  std::random_device entropy;
  const Seconds delay = delay_ * std::uniform_real_distribution(0.5, 1.0)(entropy);
  delay_ = std::min(delay_ * 2, ceiling_);
  return delay;
}

}  // namespace rrun
