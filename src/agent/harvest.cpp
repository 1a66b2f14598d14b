#include "agent/harvest.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "agent/docker.hpp"
#include "agent/ownership.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"
#include "sync/checkpoints.hpp"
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

void set_apart(Listing& listing, const std::function<bool(const Entry&)>& is_busy) {
  std::erase_if(listing.entries, [&](const Entry& entry) {
    const bool busy = entry.is_file() && is_busy(entry);
    if (busy) listing.busy.push_back(entry.path);
    return busy;
  });
}

// Looks twice if anything is fresh: a file that appears meanwhile shows that its checkpoint is not finished.
Listing steady_listing(const fs::path& root, const std::function<Listing()>& look) {
  const Listing first = look();
  Instant newest;
  for (const Entry& entry : first.entries)
    newest = std::max(newest, Instant(std::chrono::nanoseconds(entry.changed_ns)));
  const Seconds wait = std::min(newest + kQuietTime - now(), kQuietTime);
  pause(wait);
  Listing listing = wait > 0s ? look() : first;
  set_apart(listing, [&](const Entry& entry) {
    return !is_in(first.entries, entry) || is_being_written(root / entry.path, entry);
  });
  return listing;
}

// Hard links, under the ids of their runs.
void gather_guests(const RunFolder& holder) {
  for (const auto& item : fs::directory_iterator(holder.root.parent_path())) {
    const RunFolder guest{item.path()};
    if (guest.root == holder.root || !path_exists(guest.stdout_spool())) continue;
    const fs::path place = holder.work() / guest.run_id();
    const auto gather = [](const fs::path& from, const fs::path& to) {
      fs::create_directories(to.parent_path());
      if (!path_exists(to)) fs::create_hard_link(from, to);
    };
    gather(guest.stdout_spool(), place / "stdout");
    gather(guest.stderr_spool(), place / "stderr");
    for (const Entry& entry : list_results(guest, Board(guest).read()).entries) {
      if (!entry.is_folder()) gather(guest.work() / entry.path, place / "results" / entry.path);
    }
  }
}

}  // namespace

void take_ownership(const RunFolder& folder, const RunState& state) {
  if (path_exists(folder.reclaimed()) || reclaim_files(folder)) return;
  const auto docker = state.image.empty() ? std::nullopt : Docker::find();
  if (docker && docker->reclaim(folder, state.image)) return;
  // If this fails too, reading the file that is out of reach gives the better error.
  run_to_end({{"sudo", "-n", own_executable(), "reclaim", folder.root}}, 1h);
}

Listing list_results(const RunFolder& folder, const RunState& state) {
  if (!path_exists(folder.baseline()) || !path_exists(folder.work())) return {};
  take_ownership(folder, state);
  const Words outputs = split(read_file(folder.outputs(), 16 * kMiB), '\0');
  // A computer that has never heard of a sweep's trials gets what they left by way of their holder.
  if (state.role == wire::Role::kHolder && state.job.phase == wire::Phase::kEnded) gather_guests(folder);
  const Manifest baseline = load_manifest(folder.baseline());
  const auto look = [&] { return choose_results(scan_job_folder(folder.work(), outputs), baseline, outputs); };
  Listing listing = state.job.phase == wire::Phase::kRunning ? steady_listing(folder.work(), look) : look();
  if (state.job.ending == wire::Ending::kReclaimed) {
    const Words cut_off = split(try_read_file(folder.cut_off(), 16 * kMiB).value_or(""), '\0');
    set_apart(listing,
              [&](const Entry& entry) { return !is_log(entry.path) && std::ranges::count(cut_off, entry.path) > 0; });
  }
  hold_back_unfinished(listing);
  return listing;
}

Listing list_all_files(const RunFolder& folder, const RunState& state) {
  take_ownership(folder, state);
  const Manifest sent = load_manifest_if_any(folder.upload_record());
  const Manifest baseline = load_manifest_if_any(folder.baseline());
  Listing listing{scan_job_folder(folder.work(), {})};
  std::erase_if(listing.entries, [&](const Entry& entry) {
    const bool is_of_setup =
        find_entry(sent, entry.path) == nullptr && (is_in(baseline, entry) || !path_exists(folder.baseline()));
    return entry.is_folder() || is_of_setup;
  });
  // Only what is fresh can be half written by a program that opens it again and again.
  const Instant fresh = now() - 200ms;
  set_apart(listing, [&](const Entry& entry) {
    return state.job.phase == wire::Phase::kRunning && !is_in(baseline, entry) &&
           (Instant(std::chrono::nanoseconds(entry.changed_ns)) > fresh ||
            is_being_written(folder.work() / entry.path, entry));
  });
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
