#pragma once

#include <span>

#include "ledger/ledger.hpp"
#include "sync/manifest.hpp"

// What a stage depends on, by which it is cached.
namespace rrun {

// Fails if one of the stage's `sources` matches no file. With such a slip it would pass for unchanged for ever.
void check_sources(const Member& stage, const Manifest& sent);

// Gives each member the hash of its settings, files and inputs. `snapshots` is the folder that holds theirs.
void set_fingerprints(std::span<Member> members, const fs::path& snapshots, const fs::path& job_file);

}  // namespace rrun
