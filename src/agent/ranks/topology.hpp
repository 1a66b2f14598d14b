#pragma once

#include <cstddef>
#include <vector>

namespace rrun::agent {

// The logical processors of each physical core, socket by socket.
using Cores = std::vector<std::vector<std::size_t>>;

// An equal share of neighbouring cores for one of `ranks`. With more ranks than cores, one core that it shares.
Cores share_of_cores(const Cores& cores, std::size_t rank, std::size_t ranks);

// Confines this process, and so its children, to its share of the cores that it may use.
void bind_to_share_of_cores(std::size_t rank, std::size_t ranks);

}  // namespace rrun::agent
