#pragma once

#include "agent/board.hpp"
#include "agent/run_folder.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Starts a keeper that outlives this connection, unless the job was started before.
void start_keeper(const RunFolder& folder, wire::Start start);

// The keeper itself: reads a `Start` from stdin, and holds the keeper's lock as `kExtraDescriptor`.
int keep(const RunFolder& folder);

// If the keeper died or the machine restarted under a running job: ends what is left of it, and records that.
void notice_dead_keeper(const RunFolder& folder);

// Kills the job's container and any process of it that is left.
void kill_remains(const RunFolder& folder, const RunState& state);

}  // namespace rrun::agent
