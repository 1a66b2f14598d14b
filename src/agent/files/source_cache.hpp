#pragma once

#include <string>

#include "base/fd.hpp"

// Keeps the folders that were sent to a lasting host, so that the next launch sends only what has changed. A copy
// moves whole between the cache and a run's or a workspace's `place`, so no two runs ever share one.
namespace rrun::agent::source_cache {

// Before each upload into `place`. With no key, it is not to be kept.
void take(const fs::path& home, const fs::path& place, const std::string& key);

// For a place that is about to be removed. Only what was sent and is unchanged stays; nothing that the job wrote does.
void keep(const fs::path& home, const fs::path& place);

void clear(const fs::path& home);

}  // namespace rrun::agent::source_cache
