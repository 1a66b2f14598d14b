#include "target/ec2/plan/description.hpp"

#include <fmt/core.h>
#include <span>

#include "base/units.hpp"

namespace rrun::ec2 {
namespace {

std::string price_text(const InstancePlan& plan) {
  std::string on_demand =
      plan.compute_hourly_usd ? fmt::format("${:.6g}/h", *plan.compute_hourly_usd) : "price unknown";
  const auto spot = plan.spot_hourly_usd.find(plan.zones.front());
  if (!plan.spot) return on_demand;
  return spot == plan.spot_hourly_usd.end() ? "spot, at most " + on_demand
                                            : fmt::format("spot at ${:.6g}/h (on demand {})", spot->second, on_demand);
}

}  // namespace

Words describe(const Ec2Record& machine) {
  const InstancePlan& plan = machine.plan;
  const std::string devices = plan.devices > 0 ? fmt::format(" ({} x {})", plan.devices, plan.device_name) : "";
  Words lines = {fmt::format("{}{}{} in {}: {}, plus {}/h for a {}G disk{}",
                             plan.nodes > 1 ? fmt::format("Each of {} nodes is a ", plan.nodes) : "", plan.type,
                             devices, plan.region, price_text(plan),
                             format_usd(plan.disk_hourly() + plan.address_hourly()), plan.disk_gib,
                             plan.has_public_address ? " and the address" : "")};
  Words others;
  for (const InstancePlan& other : std::span(machine.alternatives).subspan(1))
    others.push_back(fmt::format("{} in {} ({})", other.type, other.region, price_text(other)));
  if (!others.empty()) lines.push_back("If there is none: " + join(others, ", "));
  for (const Refusal& refusal : machine.refusals)
    lines.push_back(fmt::format("Not {} in {}: {}", refusal.type, refusal.region, refusal.why));
  return lines;
}

Words fine_print(const Ec2Record& machine) {
  const InstancePlan& plan = machine.plan;
  return {fmt::format("AMI: {} ({})", plan.system_image, printable(plan.system_image_name)),
          "SSH: " + (!plan.tunnel.empty() ? "through " + plan.tunnel
                     : plan.owns_group    ? "from " + plan.cidr
                                          : "as " + machine.instance.group + " allows")};
}

}  // namespace rrun::ec2
