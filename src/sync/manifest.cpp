#include "sync/manifest.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace rrun {
namespace {

std::int64_t nanoseconds(const timespec& time) {
  constexpr std::int64_t kLatestSecond = 9'000'000'000;  // the year 2255: later ones would overflow
  return std::clamp<std::int64_t>(time.tv_sec, 0, kLatestSecond) * 1'000'000'000 + time.tv_nsec;
}

// What vanishes while it is being listed is left out: a running job deletes files.
Manifest list_folder(const fs::path& root, const std::string& folder) {
  const fs::path location = root / folder;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(location.c_str()), ::closedir);
  if (!stream && errno == ENOENT && !folder.empty()) return {};
  if (!stream) throw_errno("list", location.native());
  Manifest entries;
  while (const dirent* item = ::readdir(stream.get())) {
    const std::string name = static_cast<const char*>(item->d_name);
    if (name == "." || name == "..") continue;
    struct stat status {};
    if (::fstatat(::dirfd(stream.get()), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT) continue;
      throw_errno("read", (location / name).native());
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) continue;
    Entry entry = entry_from_status(folder.empty() ? name : fmt::format("{}/{}", folder, name), status);
    std::error_code vanished;
    if (entry.kind == Entry::Kind::kLink) entry.link_target = fs::read_symlink(location / name, vanished);
    if (!vanished) entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

Entry entry_from_status(std::string path, const struct stat& status) {
  const std::uint32_t mode = status.st_mode & 0777U;
  if (S_ISDIR(status.st_mode)) return {.path = std::move(path), .kind = Entry::Kind::kFolder, .mode = mode};
  if (S_ISLNK(status.st_mode)) return {.path = std::move(path), .kind = Entry::Kind::kLink};
  return {.path = std::move(path),
          .mode = mode,
          .size = static_cast<std::uint64_t>(status.st_size),
          .modified_ns = nanoseconds(status.st_mtim),
          .changed_ns = nanoseconds(status.st_ctim)};
}

Manifest scan_tree(const fs::path& root, const std::function<bool(const Entry&)>& wanted) {
  Manifest manifest;
  for (Words folders = {""}; !folders.empty();) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    for (Entry& entry : list_folder(root, folder)) {
      if (!wanted(entry)) continue;
      if (entry.is_folder()) folders.push_back(entry.path);
      manifest.push_back(std::move(entry));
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

}  // namespace rrun
