#pragma once

// Keeps a job inside the devices that its caller was given, by CUDA_VISIBLE_DEVICES or another vendor's like of it.

#include "accel/vendor.hpp"

namespace rrun {

// Those that are a limit for some vendor.
Variables limits_among(Variables variables);

// With only the devices that the limits allow.
Inventory confined(Inventory machine, Variables limits);

// What makes `granted`, and no other of the machine's devices, a job's. Its variables replace the limits.
DeviceAccess access_to(const Inventory& machine, const Devices& granted, bool in_container);

}  // namespace rrun
