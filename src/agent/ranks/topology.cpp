#include "agent/ranks/topology.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

double topology_value(std::size_t cpu, const char* name, double otherwise) {
  const auto text = try_read_file(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, name), kKiB);
  return parse_number(trim(text.value_or(""))).value_or(otherwise);
}

Cores usable_cores() {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::map<std::pair<double, double>, std::vector<std::size_t>> by_socket_and_core;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) == 0) continue;
    by_socket_and_core[{topology_value(cpu, "physical_package_id", 0),
                        topology_value(cpu, "core_id", static_cast<double>(cpu))}]
        .push_back(cpu);
  }
  Cores cores;
  for (const auto& core : by_socket_and_core) cores.push_back(core.second);
  return cores;
}

}  // namespace

Cores share_of_cores(const Cores& cores, std::size_t rank, std::size_t ranks) {
  if (cores.empty()) return {};
  const auto first = cores.begin() + static_cast<std::ptrdiff_t>(rank % ranks * cores.size() / ranks);
  return {first, first + static_cast<std::ptrdiff_t>(std::max<std::size_t>(1, cores.size() / ranks))};
}

void bind_to_share_of_cores(std::size_t rank, std::size_t ranks) {
  cpu_set_t share{};
  for (const auto& core : share_of_cores(usable_cores(), rank, ranks)) {
    for (const std::size_t cpu : core) CPU_SET(cpu, &share);
  }
  ::sched_setaffinity(0, sizeof share, &share);  // where that is forbidden, the rank runs unbound
}

}  // namespace rrun::agent
