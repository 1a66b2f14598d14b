#pragma once

#include "transport/transport.hpp"
#include "world.hpp"

namespace rrun::sim {

// Reaches the agent of a simulated machine, which answers as the real one does.
std::unique_ptr<Transport> transport_to_instance(World& world, const std::string& instance_id);

}  // namespace rrun::sim
