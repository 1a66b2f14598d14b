#pragma once

#include <string>

#include "base/text.hpp"
#include "sync/manifest.hpp"

namespace rrun {

// What a job has to give back at one moment.
struct Listing {
  Manifest entries;
  Words busy;       // files that are still being written; they are not among the entries
  Words unmatched;  // --output patterns that match nothing, so that everything comes back
  Words resting;    // those of `busy` that are open, but have not changed for a while
};

// Moves files from the entries to `busy`.
void set_apart(Listing& listing, const std::function<bool(const Entry&)>& is_busy);

// The job's folder without caches and virtual environments, unless one of `outputs` names them. The latter are listed.
Manifest scan_job_folder(const fs::path& root, const Words& outputs, Words* environments = nullptr);

// What is new or changed since `baseline`, narrowed to `outputs` and `also`, with the folders that lead to it.
Listing choose_results(const Manifest& current, const Manifest& baseline, const Words& outputs, const Words& also = {});

// Whether `pattern` matches `path` or a folder above it. As in a shell, * stops at '/'; ** does not.
bool matches_output(const std::string& pattern, std::string_view path);
bool matches_any(const Words& patterns, std::string_view path);

// A few of them, for a message.
std::string some_of(Words paths);

}  // namespace rrun
