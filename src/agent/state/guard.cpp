#include "agent/state/guard.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "wire/guard_files.hpp"

namespace rrun::agent {
namespace {

std::string read_word(const char* path) { return std::string(trim(try_read_file(path, kKiB).value_or(""))); }

bool is_armed() {
  const std::string pid = read_word(guard_files::kProcessId);
  return !pid.empty() && path_exists("/proc/" + pid) && ::access(guard_files::kDeadline, W_OK) == 0;
}

}  // namespace

void require_guard() {
  for (const Instant deadline = now() + 20s; !is_armed(); pause(100ms)) {
    if (now() > deadline) {
      throw Error("the guard that powers the instance off is not running, so no job is started on it",
                  "Use a system image with cloud-init and systemd.");
    }
  }
}

void move_guard_to(Instant deadline) {
  constexpr double kLatest = 9'999'999'999;  // always ten digits, so the file never changes size
  const double seconds = std::clamp(deadline.time_since_epoch().count(), 1e9, kLatest);
  const Fd file = open_file(guard_files::kDeadline, O_WRONLY);
  write_all(file.get(), fmt::format("{}\n", static_cast<std::int64_t>(seconds)), guard_files::kDeadline);
}

std::optional<Instant> last_power_off() {
  const double seconds = parse_number(read_word(guard_files::kPoweredOff)).value_or(0);
  return seconds > 0 ? std::optional(Instant(Seconds(seconds))) : std::nullopt;
}

Instant guard_deadline() { return Instant(Seconds(parse_number(read_word(guard_files::kDeadline)).value_or(0))); }

}  // namespace rrun::agent
