#include "target/ec2/plan/other_type.hpp"

#include <fmt/core.h>

namespace rrun::ec2 {

std::string why_not_as(const InstancePlan& next, const InstancePlan& first, const InstancePlan& last,
                       bool has_container) {
  if (next.network_cards != last.network_cards) return "AWS does not change the number of an instance's network cards";
  if (next.devices > 0 && next.vendor != first.vendor)
    return fmt::format("its AMI has no driver for {} devices", next.vendor);
  // Only NVIDIA's arguments for Docker are the same for any number of devices.
  const bool has_same_arguments =
      next.vendor == last.vendor && (next.vendor == "nvidia" || next.devices == last.devices);
  return has_container && !has_same_arguments
             ? "its container was made for other devices, and a new one would lack what you have installed"
             : "";
}

InstancePlan with_type_of(const InstancePlan& next, InstancePlan plan) {
  plan.type = next.type;
  plan.vcpus = next.vcpus;
  plan.vendor = next.vendor;
  plan.device_name = next.device_name;
  plan.devices = next.devices;
  plan.compute_hourly_usd = next.compute_hourly_usd;
  plan.cpu_surcharge_hourly_usd = next.cpu_surcharge_hourly_usd;
  plan.free_processors = next.free_processors;
  plan.working_mibps = next.working_mibps;
  return plan;
}

}  // namespace rrun::ec2
