#pragma once

#include "base/fd.hpp"

namespace rrun::agent {

// Grows the partition and file system that hold `folder`, once the device under them has grown.
void grow_file_system(const fs::path& folder);

}  // namespace rrun::agent
