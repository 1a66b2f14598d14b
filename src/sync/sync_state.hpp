#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/fd.hpp"
#include "sync/manifest.hpp"

namespace rrun {

using FilesByPath = std::map<std::string, Entry>;

FilesByPath files_by_path(const Manifest& manifest);
Manifest manifest_of(const FilesByPath& files);

// What the two-way sync of a dev machine remembers from pass to pass.
struct SyncState {
  FilesByPath here;  // each side's files when they last agreed
  FilesByPath there;
  std::set<std::string> sendable;       // those of `here` that a launch would have sent when they were last seen
  std::optional<std::uint64_t> folder;  // the inode of the folder here, which tells it from a bare mount point

  bool operator==(const SyncState&) const = default;

  static SyncState after_upload(const Manifest& uploaded);
  static SyncState load(const fs::path& place);
  void save(const fs::path& place) const;
};

}  // namespace rrun
