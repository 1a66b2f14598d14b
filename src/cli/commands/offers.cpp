#include "accel/vendor.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/context.hpp"
#include "cli/terminal/streams.hpp"
#include "cli/views/json_views.hpp"
#include "job/values.hpp"

namespace rrun::cli {
namespace {

std::string offers_table(const std::vector<Offer>& offers) {
  const auto price = [](std::optional<double> usd) { return usd ? fmt::format("${:.3f}", *usd) : "unknown"; };
  std::vector<Words> rows = {{"TYPE", "REGION", "DEVICES", "EACH", "VCPUS", "MEMORY", "PER HOUR", "SPOT"}};
  for (const Offer& offer : offers) {
    rows.push_back(
        {offer.type, offer.region,
         offer.devices == 0
             ? "-"
             : fmt::format("{} x {}", offer.is_fraction ? "part" : std::to_string(offer.devices), offer.device_name),
         offer.device_memory_mib == 0 ? "-" : fmt::format("{:.0f} GiB", offer.device_memory_mib / 1024.0),
         std::to_string(offer.vcpus), fmt::format("{:.0f} GiB", offer.memory_mib / 1024.0), price(offer.hourly_usd),
         price(offer.spot_usd)});
  }
  return format_table(rows);
}

}  // namespace

int offers_command(Context& context) {
  const OfferQuery query{context.invocation().operand, context.search_scope(), context.invocation().is_on("--spot")};
  std::vector<Offer> offers;
  for (const auto& backend : all_backends())
    std::ranges::move(backend->offers(query, Home::from_environment(), context.cancel_check()),
                      std::back_inserter(offers));
  print(context.wants_json() ? offers_json(offers) : offers_table(offers));
  return 0;
}

}  // namespace rrun::cli
