#pragma once

// Which run has which device, across all users of a host. A claim is a file named after its run that lists the
// devices, and counts while a process holds a lock on it, so no crash leaves one behind.

#include <map>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/text.hpp"

namespace rrun::agent::claims {

// The ids of other runs, by `Device::claim_number`.
std::map<int, Words> of_others(const std::string& run_id);

// Empty if another run was quicker, unless this one `shares`. The claim lasts while this descriptor, or one from
// `share`, is open.
Fd take(const std::string& run_id, const std::vector<int>& devices, bool shares);
Fd share(const std::string& run_id);

void forget(const std::string& run_id);

}  // namespace rrun::agent::claims
