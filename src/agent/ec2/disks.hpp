#pragma once

#include "agent/state/run_folder.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"

namespace rrun::agent {

// Where scratch, inputs and caches go: an instance's own NVMe disk if it has one, else beside the runs.
fs::path data_folder(const RunFolder& folder, bool may_install);

// Moves Docker's folders there, if it has no image yet and the store has as much room as the root disk.
void keep_images_on_instance_store(const RunFolder& folder, const CancelCheck& cancel_check);

// Grows the partition and file system that hold `folder`, once the device under them has grown.
void grow_file_system(const fs::path& folder);

}  // namespace rrun::agent
