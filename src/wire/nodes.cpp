#include "wire/nodes.hpp"

#include "wire/names.hpp"

namespace rrun::wire {

void place_nodes(Start& start, const std::vector<NodePlace>& places) {
  enum Port : std::size_t { kKeeperPort, kShellPort, kMasterPort };
  Variables& variables = start.variables;
  const bool has_many = places.size() > 1;
  Words shell_ports;
  for (const NodePlace& place : places) {
    start.group.addresses.push_back(has_many ? place.address : "127.0.0.1");
    if (place.ports.empty()) continue;
    start.group.ports.push_back(place.ports.at(kKeeperPort));
    shell_ports.push_back(std::to_string(place.ports.at(kShellPort)));
  }
  variables["RRUN_NODE_IPS"] = join(start.group.addresses, ",");
  const bool has_launcher =
      variables.contains(rank_variables::kGroupKey) && variables[rank_variables::kGroupKey] == start.group.key;
  if (has_launcher) variables[rank_variables::kShellPorts] = join(shell_ports, ",");
  if (shell_ports.empty() || (!has_launcher && !has_many)) return;
  variables.emplace("MASTER_ADDR", start.group.addresses.front());
  variables.emplace("MASTER_PORT", std::to_string(places.front().ports.at(kMasterPort)));
}

}  // namespace rrun::wire
