#pragma once

#include <optional>

#include "accel/vendor.hpp"

namespace rrun {

struct DeviceWish {
  std::optional<int> count;  // nothing: every device
  bool or_what_is_free = false;
  bool shares = false;  // if too few are free, it takes those with the fewest holders
};

struct Allocation {
  Devices devices;
  Words waiting_for;  // if not empty: these runs hold what is needed, and nothing is granted yet
};

// Picks free devices. Fails, naming the holders, if waiting for other runs would not be enough.
Allocation allocate(const Vendor& vendor, const Devices& devices, const DeviceWish& wish);

}  // namespace rrun
