#include "agent/harvest.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "agent/docker.hpp"
#include "agent/ownership.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"
#include "sync/manifest_file.hpp"

namespace rrun::agent {
namespace {

constexpr Seconds kQuietTime = 1s;
constexpr int kOpenResult = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;

// The kernel grants a read lease only on a file that no process has open for writing, in any container.
bool is_being_written(const fs::path& path, const Entry& entry) {
  const Fd file = try_open_file(path, kOpenResult);
  if (!file || !read_unchanged(file.get(), entry)(0, 0)) return true;
  return ::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

void set_busy_files_apart(const fs::path& root, Listing& listing) {
  Instant newest;
  for (const Entry& entry : listing.entries)
    newest = std::max(newest, Instant(std::chrono::nanoseconds(entry.changed_ns)));
  pause(std::min(newest + kQuietTime - now(), kQuietTime));
  std::erase_if(listing.entries, [&](const Entry& entry) {
    const bool busy = entry.is_file() && is_being_written(root / entry.path, entry);
    if (busy) listing.busy.push_back(entry.path);
    return busy;
  });
}

}  // namespace

void take_ownership(const RunFolder& folder, const RunState& state) {
  if (reclaim_files(folder)) return;
  const auto docker = state.image.empty() ? std::nullopt : Docker::find();
  if (docker && docker->reclaim(folder, state.image)) return;
  // If this fails too, reading the file that is out of reach gives the better error.
  run_to_end({{"sudo", "-n", own_executable(), "reclaim", folder.root}}, 1h);
}

Listing list_results(const RunFolder& folder, const RunState& state) {
  if (!path_exists(folder.baseline()) || !path_exists(folder.work())) return {};
  take_ownership(folder, state);
  const Words outputs = split(read_file(folder.outputs(), 16 * kMiB), '\0');
  Listing listing = choose_results(scan_job_folder(folder.work(), outputs), load_manifest(folder.baseline()), outputs);
  if (state.job.phase == wire::Phase::kRunning) set_busy_files_apart(folder.work(), listing);
  return listing;
}

void send_results(const RunFolder& folder, const std::vector<Wanted>& files, std::function<void(Batch)> send) {
  Batcher batcher(std::move(send));
  for (const Wanted& wanted : files) {
    const Fd file =
        is_safe_path(wanted.entry.path) ? try_open_file(folder.work() / wanted.entry.path, kOpenResult) : Fd();
    if (!file) continue;
    const bool resumes =
        wanted.offset <= wanted.entry.size && content_hash_of_prefix(file.get(), wanted.offset) == wanted.prefix_hash;
    batcher.add(wanted.entry, resumes ? wanted.offset : 0, read_unchanged(file.get(), wanted.entry));
  }
  batcher.flush();
}

}  // namespace rrun::agent
