#pragma once

#include "agent/state/run_folder.hpp"

namespace rrun::agent {

// Where scratch, inputs and caches go: an instance's own NVMe disk if it has one, else beside the runs.
fs::path data_folder(const RunFolder& folder, bool may_install);

}  // namespace rrun::agent
