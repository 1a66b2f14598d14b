#pragma once

#include "agent/state/run_folder.hpp"
#include "agent/state/run_state.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Starts a keeper that outlives this connection, unless the job was started before or a newer connection has come.
void start_keeper(const RunFolder& folder, wire::Start start, std::uint64_t connection);

// The last part of that, for a folder that is ready. `lock` is the keeper's.
void spawn_keeper(const RunFolder& folder, const wire::Start& start, const Fd& lock);

// Returns once no earlier connection is in the middle of that, so that "not started" is certain.
void wait_for_start_under_way(const RunFolder& folder);

// The keeper itself: reads a `Start` from stdin, and holds the keeper's lock as `kExtraDescriptor`.
int keep(const RunFolder& folder);

// If the keeper died or the machine restarted under a running job: ends what is left of it, and records that.
void notice_dead_keeper(const RunFolder& folder);

// Kills the job's container and any process of it that is left.
void kill_remains(const RunFolder& folder, const RunState& state);

}  // namespace rrun::agent
