#pragma once

#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/plan/needs.hpp"

namespace rrun::ec2 {

// An instance type that a region offers, and its prices.
struct PricedType {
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

struct PriceQuery {
  Words regions;
  std::string profile;
  std::string account;
  std::optional<Need> need;  // nothing: every type with accelerators
  bool by_spot_price = false;
};

// Cheapest first. Types and prices are kept in `cache` for a day, spot prices for five minutes.
std::vector<PricedType> find_prices(const PriceQuery& query, const fs::path& cache, const CancelCheck& cancel_check);

}  // namespace rrun::ec2
