#pragma once

#include "agent/state/run_folder.hpp"
#include "agent/state/run_state.hpp"
#include "sync/replica.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// The folder that a job runs in. In a workspace it passes from run to run, with the container and all that --setup did.

void take_workspace(const RunFolder& folder, const std::string& name);

// Removes every one of that name that no run uses, and their containers.
void remove_workspaces(const RunFolder& folder, const std::string& name);

// Leaves only what is still of use, and fills in what a neighbour has.
Needs reconcile_work(const RunFolder& folder, const Manifest& offered);

// For `Start::cache`, given the `data_folder`.
fs::path cache_folder(const RunFolder& folder, const fs::path& data, const wire::Start& start);

// Makes all ready for a job that is about to start, and adds to `start` what only the machine knows.
void prepare_work_folder(const RunFolder& folder, const RunState& state, wire::Start& start);

// The part of that which moves uploaded results into the folder. It may be repeated.
void apply_overlays(const RunFolder& folder, const Words& names);

inline Replica work_of(const fs::path& place) { return {RunFolder{place}.tree(), RunFolder{place}.upload_record()}; }

inline Replica overlay_of(const RunFolder& folder, const std::string& name) {
  return {folder.overlays() / name, folder.overlays() / (name + ".record")};
}

}  // namespace rrun::agent
