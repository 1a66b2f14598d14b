#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/time.hpp"

namespace rrun {

// One file, folder or symbolic link of a tree.
struct Entry {
  enum class Kind { kFile, kFolder, kLink };

  std::string path;  // relative, with '/' between names, in any bytes
  Kind kind = Kind::kFile;
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // ctime, which no program can set back: it tells versions apart
  std::string link_target;

  // Renaming a folder leaves the ctimes in it, which files of one moment share. So only this tells that another file
  // has taken a path. Not every file system keeps it steady, so it counts only for `is_same_file_in`, and is packed
  // apart.
  struct Inode {
    std::uint64_t number = 0;  // 0: not known
    bool operator==(const Inode& /*other*/) const { return true; }
  } inode;

  bool operator==(const Entry&) const = default;
  [[nodiscard]] bool is_file() const { return kind == Kind::kFile; }
  [[nodiscard]] bool is_folder() const { return kind == Kind::kFolder; }
  [[nodiscard]] Instant modified_at() const { return Instant(std::chrono::nanoseconds(modified_ns)); }
  [[nodiscard]] Instant changed_at() const { return Instant(std::chrono::nanoseconds(changed_ns)); }
};

// Whether two entries can be copies of one version, on different machines.
bool looks_alike(const Entry& one, const Entry& other);

// Sorted by path, so a folder comes before what is in it.
using Manifest = std::vector<Entry>;

Entry entry_from_status(std::string path, const struct stat& status);

// Also of a folder, whose entry has no time: when a name in it last came or went. Long ago if it is missing.
Instant modified_at(const fs::path& path);

// Lists a tree without following links. A folder that `wanted` refuses is not entered. Devices, pipes and
// sockets are only added to `special`.
Manifest scan_tree(const fs::path& root, const std::function<bool(const Entry&)>& wanted,
                   std::vector<std::string>* special = nullptr);

const Entry* find_entry(const Manifest& manifest, std::string_view path);
bool is_in(const Manifest& manifest, const Entry& entry);  // in this very version
// The same, for relying on a copy that was made of it.
bool is_same_file_in(const Manifest& manifest, const Entry& entry);
// Those of `entries` whose paths `manifest` lacks.
Manifest missing_from(const Manifest& manifest, Manifest entries);
// What lies in `folder`, with paths that start from there. An empty name is the top.
Manifest inside(const std::string& folder, Manifest entries);
std::uint64_t total_size(const Manifest& manifest);
std::size_t count_files(const Manifest& manifest);  // links included

// The paths of links whose targets are outside the tree.
std::vector<std::string> links_leading_out(const Manifest& manifest);

// Whether `path` stays inside a tree: not absolute, and no name in it is empty, "." or "..".
bool is_safe_path(std::string_view path);

std::string_view parent_of(std::string_view path);
std::string_view name_of(std::string_view path);

// A compact form, since a manifest may hold a million entries and is read several times in a launch.
// Packed manifests may be joined end to end.
std::string pack_manifest(std::span<const Entry> entries);
void unpack_manifest(std::string_view bytes, Manifest& into);

std::string pack_inodes(std::span<const Entry> entries);
void unpack_inodes(std::string_view bytes, std::span<Entry> into);

void save_manifest(const fs::path& file, const Manifest& manifest);
Manifest load_manifest(const fs::path& file);
Manifest load_manifest_if_any(const fs::path& file);

// The same with their inodes, which lie in a file of that name with this ending. Format 1 has none.
inline constexpr const char* kInodesEnding = ".inodes";
void save_with_inodes(const fs::path& file, const Manifest& manifest);
Manifest load_with_inodes(const fs::path& file);

}  // namespace rrun
