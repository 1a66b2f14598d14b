#pragma once

#include "world.hpp"

namespace rrun::sim {

// The folder of a controller's job, which has real files.
fs::path parcel_of(const World& world, const RemoteRun& run);

// Writes what was uploaded there, and runs the real controller on it, as a computer of its own.
void start_controller(World& world, Instance& instance, RemoteRun& run);

}  // namespace rrun::sim
