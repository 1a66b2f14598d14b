#include "agent/state/guard.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/units.hpp"
#include "wire/names.hpp"

namespace rrun::agent {
namespace {

std::string read_word(const char* path) { return std::string(trim(read_if_any(path, kKiB))); }

bool is_armed(bool in_pod) {
  const std::string pid = in_pod ? "1" : read_word(guard_files::kProcessId);
  return !pid.empty() && path_exists("/proc/" + pid) && ::access(guard_files::kDeadline, W_OK) == 0;
}

// However short the user's waits are, a client that is there and a keeper that is alive have time to say so.
constexpr Seconds kLeastClientLease = 15s;
constexpr Seconds kLeastKeeperLease = 30s;

Instant end_of_lease(const RunState& state, Instant now) {
  const wire::Terms& terms = state.terms;
  if (state.idle_until) return *state.idle_until;
  if (state.job.phase == wire::Phase::kWaiting) {
    return std::min(state.client_seen_at + std::max(terms.boot_timeout, kLeastClientLease),
                    state.terms_at + terms.start_within + kLeastClientLease);
  }
  if (state.job.phase == wire::Phase::kRunning) return now + std::max(terms.hold, kLeastKeeperLease);
  return std::max(state.job.ended_at + terms.hold, state.client_seen_at + std::max(terms.hold, kLeastClientLease));
}

}  // namespace

bool has_notice_of_cluster() { return path_exists(guard_files::kNotice); }

void require_guard(bool in_pod) {
  for (const Instant deadline = now() + 20s; !is_armed(in_pod); pause(in_pod ? 10ms : 100ms)) {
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

Instant power_off_time(const RunState& state, Instant now) {
  return std::min(end_of_lease(state, now), state.terms_at + state.terms.power_off_within);
}

StopTime stop_time(const RunState& state) {
  const Instant by_time = state.job.started_at + state.terms.max_time;
  const Instant by_budget = state.terms_at + state.terms.stop_within;
  return by_time <= by_budget ? StopTime{by_time, wire::Ending::kTimeLimit}
                              : StopTime{by_budget, wire::Ending::kCostLimit};
}

}  // namespace rrun::agent
