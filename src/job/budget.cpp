#include "job/budget.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace rrun {
namespace {

constexpr Seconds kStartAllowance = 1h;  // to boot and to pull a large image
constexpr Seconds kCollectAllowance = 30min;
constexpr double kSlowUploadBytesPerSecond = 500'000;

// From the guard's deadline until the cloud sees the instance as off.
constexpr Seconds kLeastShutdown = 12s;
constexpr Seconds kFullShutdown = 90s;

Budget within_cap(Budget budget, const Job& job, double cap, double hourly_usd) {
  const Seconds lifetime = 1h * (cap / hourly_usd);
  const Seconds shutdown = std::clamp(lifetime * 0.1, kLeastShutdown, kFullShutdown);
  const Seconds collecting = std::clamp<Seconds>(lifetime * 0.1, 8s, 10min);
  const Seconds stop_by = lifetime - shutdown - collecting - job.grace;
  if (lifetime < kMinimumBilledTime) {
    throw CapTooSmall(fmt::format("--max-cost {} is too low: the cloud bills at least 60 s, which costs {} on {}",
                                  format_usd(cap), format_usd(hourly_usd / 60), job.on),
                      "Raise --max-cost.");
  }
  if (stop_by <= 0s) {
    throw CapTooSmall(fmt::format("--max-cost {} pays for {} on {}, too little to stop the job and collect its results",
                                  format_usd(cap), format_duration(lifetime), job.on),
                      "Raise --max-cost, or shorten --grace.");
  }
  budget.capped = stop_by < budget.stop_by;
  budget.stop_by = std::min(budget.stop_by, stop_by);
  budget.start_by = std::min(budget.start_by, stop_by);
  budget.power_off_by = std::min(budget.power_off_by, lifetime - shutdown);
  return budget;
}

Budget within_reservation(Budget budget, const Job& job, Seconds lifetime) {
  const Seconds stop_by = lifetime - std::clamp<Seconds>(lifetime * 0.1, 8s, 10min) - job.grace;
  if (stop_by <= 0s)
    throw CapTooSmall(
        "the reservation ends too soon to run a job and collect its results",
        "Launch in another, or in none. A dev machine cannot leave its own: `rrun cancel` brings its files back.");
  budget.is_cut_short = stop_by < budget.stop_by;
  budget.capped = budget.capped && !budget.is_cut_short;
  budget.stop_by = std::min(budget.stop_by, stop_by);
  budget.start_by = std::min(budget.start_by, stop_by);
  budget.power_off_by = std::min(budget.power_off_by, lifetime);
  return budget;
}

}  // namespace

Budget plan_budget(const Job& job, std::optional<double> hourly_usd, std::uint64_t upload_bytes, Seconds reserved_for) {
  const auto cap = job.limits.cap_on_work();
  if (cap && !hourly_usd) {
    throw Error(fmt::format("--max-cost cannot be enforced, because the price of {} is unknown", job.on),
                "Allow pricing:GetProducts for this identity, or limit the run with --max-time instead.");
  }
  Budget budget;
  budget.start_by = std::max(job.boot_timeout, kStartAllowance) +
                    Seconds(static_cast<double>(upload_bytes) / kSlowUploadBytesPerSecond);
  budget.stop_by = budget.start_by + job.limits.max_time;
  budget.power_off_by = budget.stop_by + job.grace + job.hold + kCollectAllowance + job.longest_keep();
  if (cap) budget = within_cap(budget, job, *cap, *hourly_usd);
  if (is_finite(reserved_for)) budget = within_reservation(budget, job, reserved_for);
  if (hourly_usd && is_finite(budget.power_off_by)) {
    const double uncapped = *hourly_usd * ((budget.power_off_by + kFullShutdown) / 1h);
    budget.worst_cost = std::min(uncapped, cap.value_or(uncapped));
  }
  return budget;
}

}  // namespace rrun
