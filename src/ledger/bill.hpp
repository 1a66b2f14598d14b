#pragma once

#include <optional>
#include <vector>

#include "base/time.hpp"
#include "job/budget.hpp"

namespace rrun {

inline constexpr double kAddressHourlyUsd = 0.005;

inline constexpr double kDefaultDiskUsdPerGibMonth = 0.08;

inline constexpr int kIncludedDiskMibps = 125;

// Each MiB/s beyond those costs half as much as a GiB.
inline double disk_hourly_usd(int gib, int mibps, double usd_per_gib_month) {
  return (gib + 0.5 * (mibps - kIncludedDiskMibps)) * usd_per_gib_month / (30 * 24);
}

inline constexpr double kSurchargePerProcessorHour = 0.05;

// One thing that costs money for a stretch of time.
struct Charge {
  enum class Kind { kCompute, kAddress, kDisk, kSurcharge };  // stored by number

  Kind kind = Kind::kCompute;
  std::optional<double> hourly_usd;  // nothing: the price is unknown
  Instant from;
  std::optional<Instant> to;
  bool end_unseen = false;             // the machine ended this itself, at `to` or earlier
  Seconds least = kMinimumBilledTime;  // less where it is only a part of what is billed as one stretch
  double saved_hourly_usd = 0;         // by spot
  std::optional<Instant> may_last_to;  // `to` is only the last sign of life, and nobody can tell the end any more
};

struct Bill {
  std::vector<Charge> charges;
  Instant power_off_by = kNever;  // the guard's bound, which no open compute charge outlasts

  [[nodiscard]] bool is_open(Charge::Kind kind) const;

  // Whether the machine's newest start, as its cloud tells it, came after all that is counted here.
  [[nodiscard]] bool lacks_start_at(Instant started_at) const;

  // Does nothing if such a charge is open.
  void open(Charge::Kind kind, std::optional<double> hourly_usd, Instant from);
  void close(Charge::Kind kind, Instant to);
  void change_price(Charge::Kind kind, double hourly_usd);  // from now on, if such a charge is open
  // For a job that has kept `busy` processors at work beyond the free ones, on average. It replaces an earlier count.
  void count_surcharge(Instant from, Instant to, double busy);
  void leave_out_start_up(Instant until);  // a machine is free of charge while its cloud starts it

  // Ends compute and address, which stopped at some time before `noticed_at`.
  void close_unseen(Instant noticed_at);

  // Puts the real end in place of the bound that `close_unseen` had to use.
  void learn_end(Instant powered_off_at);

  // For a machine that is found stopped or ended, `since` a moment that its cloud may tell.
  void find_off(std::optional<Instant> since, bool is_ended);
  // Where that end can never be learnt: counts only up to the last sign of life.
  void count_only_until(Instant last_seen_at);
  // Ends what is open, and returns the bill that goes on from there.
  Bill hand_over(Instant at);

  // The moment up to which a charge is billed.
  [[nodiscard]] Instant end_of(const Charge& charge, Instant now) const;

  // Nothing if a price is unknown. Each start of an instance counts at least 60 seconds.
  [[nodiscard]] std::optional<double> total(Instant now) const;
  // The most that the time which `count_only_until` left out can have cost.
  [[nodiscard]] double most_uncounted() const;
  // The newest stretch in which the machine ran, if it has.
  [[nodiscard]] const Charge* last_compute() const;
  [[nodiscard]] std::optional<double> hourly_now() const;
  [[nodiscard]] bool is_upper_bound() const;
};

}  // namespace rrun
