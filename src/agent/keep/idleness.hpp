#pragma once

#include "agent/state/run_state.hpp"
#include "agent/state/run_folder.hpp"
#include "agent/keep/sampler.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Since when the machine has done nothing that its kind of job is there for. Nothing while it is busy.
std::optional<Instant> idle_since(const RunFolder& folder, const wire::Start& start, const RunState& state,
                                  const Sampler& sampler);

// Counts as use of a dev machine.
void note_activity(const RunFolder& folder);

}  // namespace rrun::agent
