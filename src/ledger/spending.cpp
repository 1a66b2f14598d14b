#include "ledger/spending.hpp"

#include <algorithm>

namespace rrun {
namespace {

double hours_shared(Instant begin, Instant end, Instant other_begin, Instant other_end) {
  return std::max(0.0, (std::min(end, other_end) - std::max(begin, other_begin)) / 1h);
}

// A disk is parked from the end of one stretch of compute to the start of the next.
double parked_hours(const Bill& bill, Instant from, Instant to, Instant now) {
  double hours = 0;
  Instant off_since = kNever;
  for (const Charge& charge : bill.charges) {
    if (charge.kind != Charge::Kind::kCompute) continue;
    hours += hours_shared(from, to, off_since, charge.from);
    off_since = bill.end_of(charge, now);
  }
  return hours + hours_shared(from, to, off_since, kNever);
}

}  // namespace

Spending& Spending::operator+=(const Spending& more) {
  compute = compute && more.compute ? std::optional(*compute + *more.compute) : std::nullopt;
  disk += more.disk;
  parked_disk += more.parked_disk;
  address += more.address;
  transfer += more.transfer;
  spot_savings += more.spot_savings;
  is_upper_bound = is_upper_bound || more.is_upper_bound;
  return *this;
}

Spending spending_between(const Bill& bill, Instant from, Instant to, Instant now) {
  Spending sum;
  for (const Charge& charge : bill.charges) {
    const double hours = hours_shared(charge.from, bill.end_of(charge, now), from, to);
    if (hours == 0) continue;
    const double price = charge.hourly_usd.value_or(0);
    Spending part{.spot_savings = charge.saved_hourly_usd * hours, .is_upper_bound = charge.end_unseen};
    if (charge.kind == Charge::Kind::kCompute || charge.kind == Charge::Kind::kSurcharge) {
      part.compute = charge.hourly_usd ? std::optional(price * hours) : std::nullopt;
    } else if (charge.kind == Charge::Kind::kAddress) {
      part.address = price * hours;
    } else {
      part.parked_disk =
          price * parked_hours(bill, std::max(from, charge.from), std::min(to, charge.to.value_or(now)), now);
      part.disk = price * hours - part.parked_disk;
    }
    sum += part;
  }
  return sum;
}

}  // namespace rrun
