#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "sync/manifest.hpp"
#include "sync/tree.hpp"

namespace rrun {

// What keeps a folder here and one on a dev machine alike. Folders are left out: they come with their files.

// Each side's files, as they are or as they were when they last agreed.
struct Sides {
  Manifest here;
  Manifest there;
};

struct SyncPlan {
  Manifest send;
  Manifest fetch;
  Manifest conflicts;  // the machine's versions of files that both sides changed
  Words gone_here;     // and not changed there. Nothing is ever removed here
};

SyncPlan plan_two_way(const Sides& agreed, const Sides& present);

// Whether a file is still the version that was `known`. Its ctime is known only once it has been seen, and else 0.
bool is_still(const Entry& present, const Entry& known);

// train.py becomes train.conflict-MARK.py, so that it still opens with the right program.
std::string conflict_name(const std::string& path, const std::string& mark);
std::string unused_conflict_name(Tree& tree, const std::string& path);

// What the machine is to do with files that were uploaded to it. It overwrites or removes only the versions in
// `expected`, and those only while no process has them open for writing.
struct Edit {
  Words removed;
  Manifest sent;
  Manifest expected;
};

struct Edited {
  Manifest placed;                             // as they are there
  Words set_aside;                             // the new names of what was in their way
  std::map<std::string, std::string> refused;  // why, by path
};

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
