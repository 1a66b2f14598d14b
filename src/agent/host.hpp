#pragma once

#include <cstdint>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Asks each vendor's status tool in turn.
wire::Devices survey_devices();

// Grows the partition and file system that hold `folder`, once the device under them has grown.
void grow_file_system(const fs::path& folder);

}  // namespace rrun::agent
