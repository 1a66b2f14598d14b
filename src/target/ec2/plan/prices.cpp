#include "target/ec2/plan/prices.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "base/units.hpp"

namespace rrun::aws {

void name_keys(InstanceType& it, Keys& key) {
  key("name", it.name);
  key("architecture", it.architecture);
  key("vcpus", it.vcpus);
  key("network_cards", it.network_cards);
  key("has_efa", it.has_efa);
  key("manufacturer", it.manufacturer);
  key("device_name", it.device_name);
  key("devices", it.devices);
  key("is_fraction", it.is_fraction);
  key("device_memory_mib", it.device_memory_mib);
  key("memory_mib", it.memory_mib);
}

}  // namespace rrun::aws

namespace rrun::ec2 {
namespace {

struct Price {
  std::optional<double> usd;
  Instant asked_at;
};

// What is remembered of one region, for one account.
struct Catalog {
  Instant asked_at;
  std::vector<aws::InstanceType> types;
  std::map<std::string, Price> on_demand;
  std::map<std::string, Price> spot;
};

void name_keys(Price& it, Keys& key) {
  key("usd", it.usd);
  key("asked_at", it.asked_at);
}

void name_keys(Catalog& it, Keys& key) {
  key("asked_at", it.asked_at);
  key("types", it.types);
  key("on_demand", it.on_demand);
  key("spot", it.spot);
}

bool is_fresh(Instant asked_at, Seconds life) { return asked_at <= now() && now() < asked_at + life; }

Catalog load_catalog(aws::Client& client, const fs::path& file) {
  try {
    auto catalog = from_cbor<Catalog>(read_file(file, 64 * kMiB));
    if (is_fresh(catalog.asked_at, 24h)) return catalog;
  } catch (const Error&) {
    // A cache that is missing or damaged is made again.
  }
  Catalog catalog{now(), aws::all_instance_types(client)};
  const Words offered = aws::offered_types(client);
  std::erase_if(catalog.types, [&](const aws::InstanceType& type) { return !has(offered, type.name); });
  return catalog;
}

std::optional<double> lowest_spot_price(aws::Client& client, const std::string& type) {
  std::optional<double> lowest;
  for (const auto& [zone, price] : aws::spot_prices_by_zone(client, type))
    lowest = std::min(price, lowest.value_or(price));
  return lowest;
}

std::vector<PricedType> offers_in(aws::Client& client, const std::optional<Need>& need, const fs::path& file) {
  Catalog catalog = load_catalog(client, file);
  std::vector<PricedType> offers;
  for (const aws::InstanceType& type : catalog.types) {
    if (need ? !fits(type, *need) : type.devices == 0) continue;
    offers.push_back({client.region(), type});
    catalog.on_demand.try_emplace(type.name);
    catalog.spot.try_emplace(type.name);
  }
  for_each_index(offers.size(), [&](std::size_t index) {
    PricedType& offer = offers[index];
    Price& on_demand = catalog.on_demand.at(offer.type.name);
    Price& spot = catalog.spot.at(offer.type.name);
    // An unknown price may be a passing fault, or a permission that is about to be granted.
    if (!is_fresh(on_demand.asked_at, on_demand.usd ? Seconds(24h) : 1min))
      on_demand = {aws::hourly_price(client, offer.type.name), now()};
    if (!is_fresh(spot.asked_at, 5min)) spot = {lowest_spot_price(client, offer.type.name), now()};
    offer.hourly_usd = on_demand.usd;
    offer.spot_usd = spot.usd;
  });
  try {
    make_private_folder(file.parent_path().parent_path());
    make_private_folder(file.parent_path());
    write_file_atomically(file, to_cbor(catalog));
  } catch (const Error&) {
    // The next call only takes longer.
  }
  return offers;
}

}  // namespace

bool fits(const aws::InstanceType& type, const Need& need) {
  const bool is_usual = type.architecture == "x86_64";  // an image for Arm has to be asked for, by the model's name
  if (need.device == "cpu") {
    const bool is_general = type.name.starts_with('c') || type.name.starts_with('m');
    return is_usual && is_general && type.devices == 0 && type.vcpus >= need.count && type.vcpus <= 2 * need.count;
  }
  // Makers count in decimal gigabytes, and AWS leaves out what error correction takes: 24 GB are 22,888 MiB.
  if (type.devices < need.count || type.is_fraction || type.device_memory_mib < need.memory_gb * 930) return false;
  const std::string vendor_id = maker_named(type.manufacturer).vendor;
  if (need.device == "gpu") return is_usual && vendor_id == "nvidia";
  if (need.device == vendor_id) return is_usual;
  return contains(" " + replace_all(to_lower(type.device_name), "-", " ") + " ",
                  " " + replace_all(need.device, "-", " ") + " ");
}

std::vector<PricedType> find_prices(const PriceQuery& query, const fs::path& cache, const CancelCheck& cancel_check) {
  std::vector<PricedType> all;
  for (const std::string& region : query.regions) {
    aws::Client client({.region = region, .profile = query.profile, .cancel_check = cancel_check});
    append(all, offers_in(client, query.need, cache / fmt::format("offers-{}-{}", query.account, client.region())));
  }
  std::ranges::stable_sort(all, {}, [&](const PricedType& offer) {
    return std::tuple(offer.price(query.by_spot_price), offer.type.devices, offer.type.vcpus);
  });
  return all;
}

}  // namespace rrun::ec2
