#pragma once

// Which run has which device, across all users of a host. A claim is a file named after its run that lists the
// devices, and counts while a process holds a lock on it, so no crash leaves one behind.

#include <map>
#include <string>
#include <vector>

#include "base/fd.hpp"

namespace rrun::agent::claims {

// The ids of other runs, by device index.
std::map<int, std::string> of_others(const std::string& run_id);

// Empty if another run was quicker. The claim lasts while this descriptor, or one from `share`, is open.
Fd take(const std::string& run_id, const std::vector<int>& devices);
Fd share(const std::string& run_id);

void forget(const std::string& run_id);

}  // namespace rrun::agent::claims
