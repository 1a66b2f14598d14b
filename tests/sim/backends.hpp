#pragma once

#include "target/registry.hpp"

namespace rrun::sim {

// The values of --on. A parked instance of the first can be started as a cheap type, and one of the second cannot.
inline constexpr const char* kCloud = "cloud";
inline constexpr const char* kCloudWithoutCheapType = "cloud:tied";

inline constexpr double kHourlyUsd = 6;

// The cloud and the host of the current world.
Backends simulated_backends();

}  // namespace rrun::sim
