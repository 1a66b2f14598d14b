#pragma once

#include <optional>
#include <vector>

#include "target/ec2/api/catalog.hpp"
#include "base/fd.hpp"
#include "job/target.hpp"

namespace rrun {

// An instance type that a region offers, and its prices.
struct Offer {
  std::string region;
  aws::InstanceType type;
  std::optional<double> hourly_usd;
  std::optional<double> spot_usd;  // in its cheapest zone

  // For sorting: an unknown price comes last.
  [[nodiscard]] double price(bool spot) const {
    return (spot && spot_usd ? spot_usd : hourly_usd).value_or(kForever.count());
  }
};

bool fits(const aws::InstanceType& type, const Need& need);

struct OfferQuery {
  Words regions;
  std::string profile;
  std::string account;
  std::optional<Need> need;  // nothing: every type with accelerators
  bool by_spot_price = false;
};

// Cheapest first. Types and prices are kept in `cache` for a day, spot prices for five minutes.
std::vector<Offer> find_offers(const OfferQuery& query, const fs::path& cache, const Checkpoint& checkpoint);

}  // namespace rrun
