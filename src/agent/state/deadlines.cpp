#include "agent/state/deadlines.hpp"

#include <algorithm>

namespace rrun::agent {
namespace {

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
