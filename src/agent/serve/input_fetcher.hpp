#pragma once

#include "agent/files/folder_pool.hpp"
#include "agent/state/run_folder.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// The copies of one input, which is known by where it comes from. Those of any input that nothing has used for a week
// go.
FolderPool input_pool(const RunFolder& folder, const fs::path& data, const std::string& origin);

// Finds the inputs that the client does not send, and tries the store. Returns their paths by name.
Variables fetch_inputs(const RunFolder& folder, bool may_install, const wire::Prepare& request,
                       const CancelCheck& cancel_check);

}  // namespace rrun::agent
