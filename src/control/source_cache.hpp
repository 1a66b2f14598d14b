#pragma once

#include "ledger/ledger.hpp"

// Makes the next launch of a folder on an SSH host quick. The host keeps what was sent, and this computer keeps the
// snapshot, and a note of the hosts for `gc`.
namespace rrun::source_cache {

// The name of the run's folder in both caches. Empty if it is not to be cached.
std::string key_of(const RunRecord& run);

// Empty in that case too.
fs::path snapshot_of(const Home& home, const RunRecord& run);

// Before the host is told to keep anything.
void note_host(const Home& home, const MachineRecord& machine);

// Whether the run's snapshot is to stay until `keep_snapshot`.
bool wants_snapshot(const Home& home, const RunRecord& run);

// For a run that is over. It also drops the snapshots that are too old or too many.
void keep_snapshot(const Home& home, const RunRecord& run);

// Deletes the snapshots, and has `clear_host` clear each host. One for which that returns false is noted for a month.
// Returns whether there were snapshots.
bool clear(Ledger& ledger, const std::function<bool(const MachineRecord&)>& clear_host);

}  // namespace rrun::source_cache
