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
  bool is_cut_short = false;         // the end of the machine's reservation does
};

// Too little is left of --max-cost, or of the machine's reservation.
class CapTooSmall : public Error {
 public:
  using Error::Error;

  // For a part of a run, to which the figures in the message would mean little.
  [[nodiscard]] std::string what_is_short() const {
    return contains(what(), "--max-cost") ? "--max-cost" : "the reservation";
  }
};

// `hourly_usd` covers compute, disk and address. Refuses a cap that cannot be kept. By the end of `reserved_for` the
// machine has to be off.
Budget plan_budget(const Job& job, std::optional<double> hourly_usd, std::uint64_t upload_bytes,
                   Seconds reserved_for = kForever);

}  // namespace rrun
