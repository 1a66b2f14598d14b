#pragma once

#include "accel/device.hpp"

namespace rrun::agent {

// Fills in `Device::node` and `Inventory::shared_nodes`, which no status tool tells.
void find_device_nodes(Inventory& machine);

}  // namespace rrun::agent
