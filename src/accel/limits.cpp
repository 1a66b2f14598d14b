#include "accel/limits.hpp"

#include <algorithm>

namespace rrun {

Variables limits_among(Variables variables) {
  std::erase_if(variables, [](const auto& variable) {
    return std::ranges::none_of(all_vendors(),
                                [&](const Vendor& vendor) { return has(vendor.limit_variables, variable.first); });
  });
  return variables;
}

Inventory confined(Inventory machine, Variables limits) {
  const Vendor& vendor = vendor_by_id(machine.vendor);
  // ROCm reads CUDA's only in place of its own.
  const bool has_hip = has(vendor.limit_variables, "HIP_VISIBLE_DEVICES") && limits.contains("HIP_VISIBLE_DEVICES");
  for (const std::string& name : machine.devices.empty() ? Words() : vendor.limit_variables) {
    if (!limits.contains(name) || limits[name] == "all") continue;
    if (!has_hip || name != "CUDA_VISIBLE_DEVICES") machine.devices = vendor.within(machine.devices, limits[name]);
    machine.limits[name] = limits[name];
  }
  return machine;
}

DeviceAccess access_to(const Inventory& machine, const Devices& granted, bool in_container) {
  const Vendor& vendor = vendor_by_id(machine.devices.empty() && machine.limits.empty() ? "none" : machine.vendor);
  const bool is_all = granted.size() == machine.devices.size();
  if (in_container || machine.limits.empty()) {
    DeviceAccess access = vendor.access({granted, is_all && machine.limits.empty(), in_container});
    if (!access.nodes.empty()) append(access.nodes, machine.shared_nodes);
    return access;
  }
  // In the caller's own words, since a library may count the devices in another order than the status tool.
  DeviceAccess access = vendor.access({granted});
  access.variables.insert(machine.limits.begin(), machine.limits.end());
  const Words names = those_of(vendor.limit_variables, [&](const auto& name) { return machine.limits.contains(name); });
  if (!is_all) access.variables[names.back()] = join(each_of(granted, &Device::given_as), ",");
  return access;
}

}  // namespace rrun
