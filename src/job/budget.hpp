#pragma once

#include <cstdint>
#include <optional>

#include "base/error.hpp"
#include "job/job.hpp"

namespace rrun {

inline constexpr Seconds kMinimumBilledTime = 60s;

// The latest moment for each phase of an instance's life, counted from its launch. The instance enforces them itself.
struct Budget {
  Seconds start_by = kForever;       // the job has started
  Seconds stop_by = kForever;        // the job gets SIGTERM
  Seconds power_off_by = kForever;   // the guard powers off
  std::optional<double> worst_cost;  // nothing if the price is unknown or nothing limits the run
  bool capped = false;               // --max-cost, not --max-time, sets `stop_by`
};

class CapTooSmall : public Error {
 public:
  using Error::Error;
};

// `hourly_usd` covers compute, disk and address. Refuses a cap that cannot be kept.
Budget plan_budget(const Job& job, std::optional<double> hourly_usd, std::uint64_t upload_bytes);

}  // namespace rrun
