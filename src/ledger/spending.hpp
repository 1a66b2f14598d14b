#pragma once

#include <optional>

#include "ledger/bill.hpp"

namespace rrun {

// What was paid within a stretch of time, by what for.
struct Spending {
  std::optional<double> compute = 0.0;  // nothing: a price is unknown
  double disk = 0;
  double parked_disk = 0;
  double address = 0;
  double transfer = 0;
  double spot_savings = 0;
  bool is_upper_bound = false;

  Spending& operator+=(const Spending& more);
  [[nodiscard]] double known_total() const { return compute.value_or(0) + disk + parked_disk + address + transfer; }
  [[nodiscard]] std::optional<double> total() const { return compute ? std::optional(known_total()) : std::nullopt; }
};

Spending spending_between(const Bill& bill, Instant from, Instant to, Instant now);

}  // namespace rrun
