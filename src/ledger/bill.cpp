#include "ledger/bill.hpp"

#include <algorithm>

namespace rrun {

bool Bill::is_open(Charge::Kind kind) const {
  return std::ranges::any_of(charges, [&](const Charge& charge) { return charge.kind == kind && !charge.to; });
}

bool Bill::lacks_start_at(Instant started_at) const {
  constexpr Seconds kClockError = 3s;
  const Charge* compute = last_compute();
  return compute != nullptr && started_at > compute->to.value_or(kNever) + kClockError;
}

void Bill::open(Charge::Kind kind, std::optional<double> hourly_usd, Instant from) {
  if (!is_open(kind)) charges.push_back({kind, hourly_usd, from});
}

void Bill::close(Charge::Kind kind, Instant to) {
  for (Charge& charge : charges) {
    if (charge.kind == kind && !charge.to) charge.to = std::max(to, charge.from);
  }
}

void Bill::change_price(Charge::Kind kind, double hourly_usd) {
  const auto open = std::ranges::find_if(charges, [&](const Charge& each) { return each.kind == kind && !each.to; });
  if (open == charges.end()) return;
  const Instant at = std::max(now(), open->from);
  const Seconds rest_of_minimum = std::max<Seconds>(open->least - (at - open->from), 0s);
  open->to = at;
  open->least = 0s;
  charges.push_back({.kind = kind, .hourly_usd = hourly_usd, .from = at, .least = rest_of_minimum});
}

void Bill::count_surcharge(Instant from, Instant to, double busy) {
  std::erase_if(charges,
                [&](const Charge& each) { return each.kind == Charge::Kind::kSurcharge && each.from == from; });
  if (busy <= 0) return;
  charges.push_back({Charge::Kind::kSurcharge, busy * kSurchargePerProcessorHour, from, to, false, 0s});
}

void Bill::leave_out_start_up(Instant until) {
  for (Charge& charge : charges) {
    if (charge.kind == Charge::Kind::kCompute && !charge.to) charge.from = std::max(charge.from, until);
  }
}

void Bill::close_unseen(Instant noticed_at) {
  for (Charge& charge : charges) {
    if (charge.kind == Charge::Kind::kDisk || charge.to) continue;
    charge.to = std::max(std::min(noticed_at, power_off_by), charge.from);
    charge.end_unseen = true;
  }
}

// It may be later than was thought possible, if another computer has extended the run.
void Bill::learn_end(Instant powered_off_at) {
  for (Charge& charge : charges) {
    const auto is_next = [&](const Charge& other) {
      return other.kind == charge.kind && other.from > charge.from && other.from <= powered_off_at;
    };
    if (charge.end_unseen && charge.from <= powered_off_at && std::ranges::none_of(charges, is_next)) {
      charge.to = powered_off_at;
      charge.end_unseen = false;
    }
  }
}

// One that was never seen stopped is taken to have lost its disk when it powered off.
void Bill::find_off(std::optional<Instant> since, bool is_ended) {
  const bool was_on = is_open(Charge::Kind::kCompute);
  close_unseen(now());
  if (since) learn_end(*since);
  if (is_ended) close(Charge::Kind::kDisk, was_on ? last_compute()->to.value() : since.value_or(now()));
}

void Bill::count_only_until(Instant last_seen_at) {
  const Charge* compute = last_compute();
  if (compute == nullptr || !(compute->end_unseen || compute->may_last_to)) return;
  const Instant bound = compute->may_last_to.value_or(compute->to.value());
  const Instant end = std::clamp(last_seen_at, compute->end_unseen ? compute->from : *compute->to, bound);
  for (Charge& charge : charges) {
    if ((charge.may_last_to ? charge.may_last_to : charge.to) != bound) continue;  // disk and address went with it
    charge.to = std::max(end, charge.from);
    charge.may_last_to = bound;
    charge.end_unseen = false;
  }
}

double Bill::most_uncounted() const {
  double sum = 0;
  for (const Charge& charge : charges) {
    if (charge.may_last_to)
      sum += charge.hourly_usd.value_or(0) * (std::max<Seconds>(*charge.may_last_to - end_of(charge, kNever), 0s) / 1h);
  }
  return sum;
}

const Charge* Bill::last_compute() const {
  const auto found = std::find_if(charges.rbegin(), charges.rend(),
                                  [](const Charge& charge) { return charge.kind == Charge::Kind::kCompute; });
  return found == charges.rend() ? nullptr : &*found;
}

Bill Bill::hand_over(Instant at) {
  Bill next;
  next.power_off_by = power_off_by;
  for (Charge& charge : charges) {
    if (charge.to) continue;
    Charge& rest = next.charges.emplace_back(charge);
    rest.from = std::max(at, charge.from);
    rest.least = std::max<Seconds>(charge.least - (rest.from - charge.from), 0s);
    charge.to = rest.from;
    charge.least = 0s;
  }
  return next;
}

Instant Bill::end_of(const Charge& charge, Instant now) const {
  const Instant to = charge.to.value_or(charge.kind == Charge::Kind::kDisk ? now : std::min(now, power_off_by));
  return std::max(to, charge.from + charge.least);
}

std::optional<double> Bill::total(Instant now) const {
  double sum = 0;
  for (const Charge& charge : charges) {
    if (!charge.hourly_usd) return std::nullopt;
    sum += *charge.hourly_usd * ((end_of(charge, now) - charge.from) / 1h);
  }
  return sum;
}

std::optional<double> Bill::hourly_now() const {
  double sum = 0;
  for (const Charge& charge : charges) {
    if (!charge.to && !charge.hourly_usd) return std::nullopt;
    if (!charge.to) sum += *charge.hourly_usd;
  }
  return sum;
}

bool Bill::is_upper_bound() const { return std::ranges::any_of(charges, &Charge::end_unseen); }

}  // namespace rrun
