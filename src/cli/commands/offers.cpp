#include "accel/vendor.hpp"
#include "target/ec2/api/network.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/context.hpp"
#include "cli/views/json_views.hpp"
#include "cli/terminal/streams.hpp"
#include "job/values.hpp"
#include "target/ec2/plan/alternatives.hpp"
#include "target/ec2/plan/prices.hpp"

namespace rrun::cli {
namespace {

std::string offers_table(const std::vector<Offer>& offers) {
  const auto price = [](std::optional<double> usd) { return usd ? fmt::format("${:.3f}", *usd) : "unknown"; };
  std::vector<Words> rows = {{"TYPE", "REGION", "DEVICES", "EACH", "VCPUS", "MEMORY", "PER HOUR", "SPOT"}};
  for (const Offer& offer : offers) {
    const aws::InstanceType& type = offer.type;
    rows.push_back({type.name, offer.region,
                    type.devices == 0 ? "-"
                                      : fmt::format("{} x {}", type.is_fraction ? "part" : std::to_string(type.devices),
                                                    type.device_name),
                    type.device_memory_mib == 0 ? "-" : fmt::format("{:.0f} GiB", type.device_memory_mib / 1024.0),
                    std::to_string(type.vcpus), fmt::format("{:.0f} GiB", type.memory_mib / 1024.0),
                    price(offer.hourly_usd), price(offer.spot_usd)});
  }
  return format_table(rows);
}

}  // namespace

int offers_command(Context& context) {
  const Invocation& invocation = context.invocation();
  OfferQuery query{.profile = invocation.value("--profile"), .by_spot_price = invocation.is_on("--spot")};
  if (!invocation.operand.empty()) query.need = parse_need(invocation.operand);
  AwsOptions place{.region = invocation.value("--region"), .profile = query.profile};
  const bool everywhere = invocation.is_on("--all-regions");
  if (!place.region.empty()) place.region = checked::regions(place.region);
  if (place.region.empty() && everywhere && aws::default_region(aws::load_profile(place.profile)).empty())
    place.region = "us-east-1";
  const Caller caller = identify_caller(place, context.checkpoint());
  query.account = caller.identity.account;
  query.regions = caller.regions;
  if (everywhere) {
    aws::Client client(
        {.region = caller.regions.front(), .profile = place.profile, .checkpoint = context.checkpoint()});
    query.regions = aws::enabled_regions(client);
  }
  const std::vector<Offer> offers = find_offers(query, Home::from_environment().cache(), context.checkpoint());
  if (offers.empty()) {
    throw Error(fmt::format("no instance type in {} has {}", join(query.regions, ", "),
                            query.need ? printable(invocation.operand) : "accelerators"),
                "`rrun offers` lists all that there is; --all-regions looks further.");
  }
  print(context.wants_json() ? offers_json(offers) : offers_table(offers));
  return 0;
}

}  // namespace rrun::cli
