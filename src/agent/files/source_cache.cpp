#include "agent/files/source_cache.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "agent/files/workspace.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "sync/replica.hpp"
#include "wire/names.hpp"

namespace rrun::agent::source_cache {
namespace {

constexpr std::uint64_t kMostBytes = 2 * kGiB;
constexpr std::uint64_t kBytesPerEntry = 4 * kKiB;  // that even an empty file is counted as
constexpr Seconds kLongestUnused = 7 * 24h;
constexpr const char* kKeyFile = "cache-key";
constexpr const char* kSizeFile = "size";
constexpr const char* kParcel = "cached";

// By way of a name that no run asks for.
void discard(const fs::path& copy) {
  const fs::path doomed = copy.extension() == ".old" ? copy : fs::path(copy.native() + ".old");
  if (doomed != copy) remove_tree(doomed);
  std::error_code taken;
  fs::rename(copy, doomed, taken);
  remove_tree(doomed);
}

// Less where the disk is nearly full.
std::uint64_t room_in(const fs::path& folder) {
  return std::min<std::uint64_t>(kMostBytes, fs::space(folder).available / 10);
}

// There a write through a memory map changes no time, and the cache would take the memory of jobs.
bool is_in_memory(const fs::path& folder) {
  struct statfs system {};
  return ::statfs(folder.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

// What a folder can be given beyond its mode, and no upload takes away: a group, special bits, and extended attributes.
Words marks_on(const fs::path& folder) {
  struct stat status {};
  if (::lstat(folder.c_str(), &status) != 0) return {};
  std::string names(static_cast<std::size_t>(std::max<ssize_t>(::llistxattr(folder.c_str(), nullptr, 0), 0)), '\0');
  if (!names.empty()) ::llistxattr(folder.c_str(), names.data(), names.size());
  Words marks = split(names, '\0');
  if (status.st_gid != ::getegid()) marks.push_back(fmt::format("group {}", status.st_gid));
  if ((status.st_mode & 07000U) != 0) marks.push_back(fmt::format("bits {}", status.st_mode & 07000U));
  return marks;
}

void trim(const fs::path& cache) {
  std::vector<std::pair<Instant, fs::path>> copies =
      each_of(items_in(cache), [](const fs::path& copy) { return std::pair(modified_at(copy / kSizeFile), copy); });
  std::ranges::sort(copies, std::greater());
  double left = copies.empty() ? 0 : static_cast<double>(room_in(cache));
  for (const auto& [used_at, copy] : copies) {
    left -= parse_number(read_if_any(copy / kSizeFile, kKiB)).value_or(0);
    if (left < 0 || now() > used_at + kLongestUnused || copy.has_extension()) discard(copy);
  }
}

void put_into(const fs::path& cache, const fs::path& place, const std::string& key) {
  const Replica work = work_of(place);
  const Manifest sent = work.last_offer();
  const std::uint64_t size = total_size(sent) + sent.size() * kBytesPerEntry;
  if (!work.is_sealed() || size > room_in(place) || is_in_memory(place)) return;
  work.seal(sent, work.reconcile(sent).untouched);
  const Words usual = marks_on(place);
  const auto is_plain_folder = [&](const fs::path& folder) {
    return std::ranges::all_of(marks_on(folder), [&](const std::string& mark) { return has(usual, mark); });
  };
  const auto is_as_sent = [&](const Entry& entry) {
    return !entry.is_folder() || is_plain_folder(work.tree() / entry.path);
  };
  if (!is_plain_folder(work.tree()) || !std::ranges::all_of(sent, is_as_sent)) return;
  fs::permissions(work.tree(), static_cast<fs::perms>(0755));
  make_private_folder(place / kParcel);
  work.move_to(work_of(place / kParcel));
  write_in_place(place / kParcel / kSizeFile, std::to_string(size));
  make_private_folder(cache);
  discard(cache / key);
  fs::rename(place / kParcel, cache / key);
}

}  // namespace

void take(const fs::path& home, const fs::path& place, const std::string& key) try {
  fs::remove(place / kKeyFile);  // of an earlier run in a workspace
  if (!is_plain(key, "")) return;
  write_in_place(place / kKeyFile, key);
  if (path_exists(RunFolder{place}.tree())) return;
  fs::rename(home / kSourceCacheFolder / key, place / kParcel);
  work_of(place / kParcel).move_to(work_of(place));
  remove_tree(place / kParcel);
} catch (const fs::filesystem_error&) {
  // There is none, or another run has it.
}

void keep(const fs::path& home, const fs::path& place) try {
  if (const std::string key = read_if_any(place / kKeyFile, kKiB); is_plain(key, ""))
    put_into(home / kSourceCacheFolder, place, key);
  trim(home / kSourceCacheFolder);
} catch (const std::exception&) {
  // The next launch sends it all.
}

void clear(const fs::path& home) {
  const fs::path cache = home / kSourceCacheFolder;
  std::ranges::for_each(items_in(cache), discard);
  if (!remove_tree(cache)) throw Error("cannot remove " + printable(cache.native()), "Remove it as root.");
}

}  // namespace rrun::agent::source_cache
