#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "accel/device.hpp"

namespace rrun {

// How hard one device is working. What the tool does not tell is missing, never zero.
struct DeviceUsage {
  int index = 0;
  std::optional<double> busy_percent;
  std::optional<double> memory_used_mib;
  std::optional<double> memory_total_mib;

  [[nodiscard]] bool is_working() const { return busy_percent.value_or(0) >= 1; }
  [[nodiscard]] bool is_idle() const { return busy_percent && !is_working(); }

  // Whether it holds more than the driver's own memory, which is up to 768 MiB on Gaudi.
  [[nodiscard]] bool is_loaded() const { return memory_used_mib.value_or(0) > 1024; }
};

// Every device of the machine, by index. Empty if the vendor's tool fails.
std::vector<DeviceUsage> measure_devices(std::string_view vendor_id, const AskTool& ask);

}  // namespace rrun
