#pragma once

#include <string>

#include "agent/state/run_folder.hpp"
#include "wire/messages.hpp"

namespace rrun::agent::slurm {

// On the login node, which has a way to the package indexes and costs no GPU: lays the folder out and installs --deps.
// Returns `wire::Start::environment`.
std::string make_ready(const RunFolder& folder, wire::Start start, const CancelCheck& cancel_check);

}  // namespace rrun::agent::slurm
