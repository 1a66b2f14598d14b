#include "target/machine.hpp"

#include "base/units.hpp"

namespace rrun {

Seconds time_allowed(const RunRecord& run, MachineRecord machine, Purpose purpose, const std::string& type,
                     std::optional<double> hourly_usd) {
  // Collecting from a type below this price is among the extras that no cap counts.
  constexpr double kNegligibleHourlyUsd = 0.1;
  constexpr Seconds kTimeToStartAndStop = 3min;

  machine.begin_budget();
  if (purpose == Purpose::kWork) return budget_of(run, machine).power_off_by;
  const std::optional<double> cap = run.job.limits.cap_on_work();
  if (purpose == Purpose::kCollect || !cap || hourly_usd.value_or(0) < kNegligibleHourlyUsd) return kLongestCollection;
  const MachinePlan& plan = machine.plan;
  const double left = *cap / plan.nodes - machine.spent_before;
  const Seconds span = 1h * (left / (*hourly_usd + plan.disk_hourly() + plan.address_hourly())) - kTimeToStartAndStop;
  if (span >= kMinimumBilledTime) return std::min(span, kLongestCollection);
  throw Error(fmt::format("the instance parked before all results were here, and can only start again as {}, at {}/h "
                          "outside --max-cost",
                          type, format_usd(*hourly_usd)),
              "It stays parked until you ask for it.");
}

}  // namespace rrun
