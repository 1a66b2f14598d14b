#include "sync/manifest.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sync/packed_numbers.hpp"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace rrun {
namespace {

// What vanishes while it is being listed is left out: a running job deletes files.
Manifest list_folder(const fs::path& root, const std::string& folder, Words& special) {
  const fs::path location = root / folder;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(location.c_str()), ::closedir);
  if (!stream && errno == ENOENT && !folder.empty()) return {};
  if (!stream) throw_errno("list", location.native());
  const std::string prefix = folder.empty() ? "" : folder + "/";
  Manifest entries;
  while (const dirent* item = ::readdir(stream.get())) {
    const std::string name = static_cast<const char*>(item->d_name);
    if (name == "." || name == "..") continue;
    struct stat status {};
    if (::fstatat(::dirfd(stream.get()), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT) continue;
      throw_errno("read", (location / name).native());
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) {
      special.push_back(prefix + name);
      continue;
    }
    Entry entry = entry_from_status(prefix + name, status);
    std::error_code vanished;
    if (entry.kind == Entry::Kind::kLink) entry.link_target = fs::read_symlink(location / name, vanished);
    if (!vanished) entries.push_back(std::move(entry));
  }
  return entries;
}

std::string_view take_text(std::string_view& bytes) { return take_bytes(bytes, take_number(bytes)); }

}  // namespace

Entry entry_from_status(std::string path, const struct stat& status) {
  const std::uint32_t mode = status.st_mode & 0777U;
  if (S_ISDIR(status.st_mode)) return {.path = std::move(path), .kind = Entry::Kind::kFolder, .mode = mode};
  if (S_ISLNK(status.st_mode)) return {.path = std::move(path), .kind = Entry::Kind::kLink};
  return {.path = std::move(path),
          .mode = mode,
          .size = static_cast<std::uint64_t>(status.st_size),
          .modified_ns = in_nanoseconds(status.st_mtim),
          .changed_ns = in_nanoseconds(status.st_ctim),
          .inode = {status.st_ino}};
}

Instant modified_at(const fs::path& path) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  return to_instant(status.st_mtim);
}

Manifest scan_tree(const fs::path& root, const std::function<bool(const Entry&)>& wanted, Words* special) {
  constexpr std::size_t kFoldersAtOnce = 128;
  Manifest manifest;
  for (Words waiting = {""}; !waiting.empty();) {
    const auto first = waiting.end() - static_cast<std::ptrdiff_t>(std::min(waiting.size(), kFoldersAtOnce));
    const Words folders(first, waiting.end());
    waiting.erase(first, waiting.end());
    std::vector<std::pair<Manifest, Words>> listings(folders.size());
    in_parallel(folders.size(), 4, [&](std::size_t at, std::size_t end) {
      for (; at < end; ++at) listings[at].first = list_folder(root, folders[at], listings[at].second);
    });
    for (auto& [entries, its_special] : listings) {
      if (special != nullptr) append(*special, its_special);
      for (Entry& entry : std::exchange(entries, {})) {
        if (!wanted(entry)) continue;
        if (entry.is_folder()) waiting.push_back(entry.path);
        manifest.push_back(std::move(entry));
      }
    }
  }
  std::ranges::sort(manifest, {}, &Entry::path);
  return manifest;
}

const Entry* find_entry(const Manifest& manifest, std::string_view path) {
  const auto found = std::ranges::lower_bound(manifest, path, std::less(), &Entry::path);
  return found != manifest.end() && found->path == path ? &*found : nullptr;
}

bool is_in(const Manifest& manifest, const Entry& entry) {
  const Entry* found = find_entry(manifest, entry.path);
  return found != nullptr && *found == entry;
}

bool is_same_file_in(const Manifest& manifest, const Entry& entry) {
  const Entry* found = find_entry(manifest, entry.path);
  return found != nullptr && *found == entry && (found->inode.number == entry.inode.number || found->inode.number == 0);
}

Manifest missing_from(const Manifest& manifest, Manifest entries) {
  return those_of(std::move(entries), [&](const Entry& entry) { return find_entry(manifest, entry.path) == nullptr; });
}

Manifest inside(const std::string& folder, Manifest entries) {
  if (folder.empty()) return entries;
  const std::string prefix = folder + "/";
  std::erase_if(entries, [&](const Entry& entry) { return !entry.path.starts_with(prefix); });
  for (Entry& entry : entries) entry.path.erase(0, prefix.size());
  return entries;
}

std::uint64_t total_size(const Manifest& manifest) {
  std::uint64_t total = 0;
  for (const Entry& entry : manifest) total += entry.size;
  return total;
}

std::size_t count_files(const Manifest& manifest) {
  return manifest.size() - static_cast<std::size_t>(std::ranges::count_if(manifest, &Entry::is_folder));
}

Words links_leading_out(const Manifest& manifest) {
  Words paths;
  for (const Entry& entry : manifest) {
    if (entry.kind != Entry::Kind::kLink) continue;
    const fs::path target = (fs::path(parent_of(entry.path)) / entry.link_target).lexically_normal();
    if (target.is_absolute() || (target / "").native().starts_with("../")) paths.push_back(entry.path);
  }
  return paths;
}

bool is_safe_path(std::string_view path) {
  return !contains_any(fmt::format("/{}/", path), {"//", "/./", "/../", {"\0", 1}});
}

std::string_view parent_of(std::string_view path) {
  const auto slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool looks_alike(const Entry& one, const Entry& other) {
  return one.kind == other.kind && one.mode == other.mode && one.size == other.size &&
         one.modified_ns == other.modified_ns && one.link_target == other.link_target;
}

std::string pack_manifest(std::span<const Entry> entries) {
  std::string bytes;
  for (const Entry& entry : entries) {
    for (const std::string* text : {&entry.path, &entry.link_target}) {
      put_number(bytes, text->size());
      bytes += *text;
    }
    for (const std::uint64_t number :
         {static_cast<std::uint64_t>(entry.kind), std::uint64_t{entry.mode}, entry.size,
          static_cast<std::uint64_t>(entry.modified_ns), static_cast<std::uint64_t>(entry.changed_ns)}) {
      put_number(bytes, number);
    }
  }
  return bytes;
}

void unpack_manifest(std::string_view bytes, Manifest& into) {
  while (!bytes.empty()) {
    Entry& entry = into.emplace_back();
    entry.path = take_text(bytes);
    entry.link_target = take_text(bytes);
    entry.kind = static_cast<Entry::Kind>(take_number(bytes));
    entry.mode = static_cast<std::uint32_t>(take_number(bytes));
    entry.size = take_number(bytes);
    entry.modified_ns = static_cast<std::int64_t>(take_number(bytes));
    entry.changed_ns = static_cast<std::int64_t>(take_number(bytes));
  }
}

void save_manifest(const fs::path& file, const Manifest& manifest) {
  write_file_atomically(file, pack_manifest(manifest));
}

Manifest load_manifest(const fs::path& file) {
  const std::string bytes = read_file(file, 4 * kGiB);
  Manifest manifest;
  manifest.reserve(bytes.size() / 32);  // which spares a long list the doubling of its memory
  unpack_manifest(bytes, manifest);
  return manifest;
}

std::string pack_inodes(std::span<const Entry> entries) {
  std::string bytes;
  for (const Entry& entry : entries) put_number(bytes, entry.inode.number);
  return bytes;
}

void unpack_inodes(std::string_view bytes, std::span<Entry> into) {
  for (Entry& entry : into) entry.inode.number = bytes.empty() ? 0 : take_number(bytes);
}

void save_with_inodes(const fs::path& file, const Manifest& manifest) {
  write_file_atomically(file.native() + kInodesEnding, pack_inodes(manifest));
  save_manifest(file, manifest);
}

Manifest load_with_inodes(const fs::path& file) {
  Manifest manifest = load_manifest(file);
  unpack_inodes(read_if_any(file.native() + kInodesEnding, kGiB), manifest);
  return manifest;
}

Manifest load_manifest_if_any(const fs::path& file) { return path_exists(file) ? load_manifest(file) : Manifest(); }

}  // namespace rrun
