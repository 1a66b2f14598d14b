#include "controller/share.hpp"

#include <algorithm>

namespace rrun {
namespace {

constexpr Seconds kTimeAroundAttempt = 2h;  // to start and to collect
constexpr Seconds kTimeWithoutWorker = 1h;

}  // namespace

Seconds time_for_controller(const std::vector<Job>& jobs) {
  Seconds all = kTimeWithoutWorker;
  for (const Job& job : jobs)
    all += job.limits.max_time + (1 + job.retries) * (job.wait_for_capacity + job.grace + kTimeAroundAttempt);
  return all;
}

// It solves share = controller's price * ((cap - share) / work's price + time without a worker).
double share_for_controller(double cap, double controller_hourly_usd, double work_hourly_usd,
                            const std::vector<Job>& jobs) {
  Seconds waiting{0};
  for (const Job& job : jobs) waiting = std::max(waiting, (1 + job.retries) * job.wait_for_capacity);
  const double ratio = controller_hourly_usd / work_hourly_usd;
  const double idle_usd = controller_hourly_usd * ((kTimeWithoutWorker + waiting) / 1h);
  return (ratio * cap + idle_usd) / (1 + ratio);
}

}  // namespace rrun
