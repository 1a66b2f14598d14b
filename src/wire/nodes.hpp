#pragma once

#include <string>
#include <vector>

#include "wire/messages.hpp"

namespace rrun::wire {

struct NodePlace {
  std::string address;
  std::vector<int> ports;  // `kPortsPerNode` free ones, or none for a job that needs none
};

// Tells a job where its nodes are. On a cluster only the nodes themselves can.
void place_nodes(Start& start, const std::vector<NodePlace>& places);

}  // namespace rrun::wire
