#include "agent/files/results.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include <array>
#include <atomic>
#include <set>
#include "agent/container/docker.hpp"
#include "agent/files/input_changes.hpp"
#include "agent/state/run_state.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"
#include "base/system.hpp"
#include "sync/checkpoints.hpp"
#include "sync/manifest.hpp"

namespace rrun::agent {
namespace {

constexpr Seconds kQuietTime = 1s;
constexpr int kOpenResult = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;

constexpr Seconds kRestingAfter = 30s;

// Looks twice if anything is fresh: a file that appears meanwhile shows that its checkpoint is not finished.
Listing steady_listing(const RunFolder& folder, const std::function<Listing()>& look) {
  const Seconds quiet_time = path_exists(folder.open_files()) ? kQuietTime + 2 * kOpenFilesInterval : kQuietTime;
  const Listing first = look();
  Instant newest;
  for (const Entry& entry : first.entries) newest = std::max(newest, entry.changed_at());
  const Seconds wait = std::min(newest + quiet_time - now(), quiet_time);
  pause(wait);
  Listing listing = wait > 0s ? look() : first;
  const auto is_being_written = test_for_writers(folder);
  set_apart(listing, [&](const Entry& entry) { return !is_in(first.entries, entry) || is_being_written(entry); });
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
    for (const Entry& entry : list_results(guest, RunStateFile(guest).read()).entries) {
      if (!entry.is_folder()) gather(guest.work() / entry.path, place / "results" / entry.path);
    }
  }
}

bool chown_one(int folder, const char* name, const struct stat& status, const struct stat& owner, bool job_is_running) {
  const mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
  const auto allow = [&](mode_t wanted) {
    return (status.st_mode & wanted) == wanted || ::fchmodat(folder, name, (status.st_mode & 07777U) | wanted, 0) == 0;
  };
  // A job that runs as neither root nor the owner must keep its files, or its next write would fail.
  if (job_is_running && status.st_uid != 0 && status.st_uid != owner.st_uid) return allow(needed >> 6U);
  return (status.st_uid == owner.st_uid ||
          ::fchownat(folder, name, owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW) == 0) &&
         allow(needed);
}

// By descriptors, since it looks at every file at the end of every run.
bool chown_tree(int parent, const char* name, const struct stat& owner, bool job_is_running) {
  struct stat status {};
  if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return errno == ENOENT;
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) return true;
  if (!chown_one(parent, name, status, owner, job_is_running)) return false;
  if (!S_ISDIR(status.st_mode)) return true;
  const int descriptor = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return errno == ENOENT;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::fdopendir(descriptor), ::closedir);
  std::atomic<bool> all = true;
  Words folders;
  while (const dirent* item = ::readdir(folder.get())) {
    const auto* child = static_cast<const char*>(item->d_name);
    if (is_one_of(child, {".", ".."})) continue;
    if (item->d_type == DT_DIR) {
      folders.emplace_back(child);
    } else if (!chown_tree(descriptor, child, owner, job_is_running)) {
      all = false;
    }
  }
  in_parallel(folders.size(), 4, [&](std::size_t at, std::size_t end) {
    for (; at < end; ++at) {
      if (!chown_tree(descriptor, folders[at].c_str(), owner, job_is_running)) all = false;
    }
  });
  return all;
}

// A link to an absolute path in the job's folder, such as W&B makes, would lead nowhere on the user's computer.
void make_links_relative(Manifest& entries, const RunFolder& folder) {
  std::error_code gone;
  const std::array tops = {RunFolder{kRootInside}.tree() / folder.subfolder(), fs::canonical(folder.work(), gone),
                           folder.work()};
  for (Entry& entry : entries) {
    if (!entry.link_target.starts_with('/')) continue;
    for (const fs::path& root : tops) {
      const fs::path inner = fs::path(entry.link_target).lexically_normal().lexically_relative(root);
      if (!inner.empty() && *inner.begin() != "..")
        entry.link_target = ("/" / inner).lexically_relative(("/" / fs::path(entry.path)).parent_path());
    }
  }
}

}  // namespace

Words words_in(const fs::path& file) { return split(read_if_any(file, 256 * kMiB), '\0'); }

std::function<bool(const Entry&)> test_for_writers(const RunFolder& folder) {
  const Words listed = words_in(folder.open_files());
  return [root = folder.work(), is_elsewhere = path_exists(folder.open_files()),
          open = std::set(listed.begin(), listed.end())](const Entry& entry) {
    const Fd file = try_open_file(root / entry.path, kOpenResult);
    return !file || !read_unchanged(file.get(), entry)(0, 0) ||
           (is_elsewhere ? open.contains(entry.path) : has_a_writer(file));
  };
}

void take_ownership(const RunFolder& folder, const RunState& state) {
  if (path_exists(folder.chowned()) || chown_back(folder)) return;
  const auto by_sudo = [&] { return run_to_end({{"sudo", "-n", own_executable(), "reclaim", folder.root}}, 1h).ok(); };
  if (state.terms.may_install && by_sudo()) return;  // a stop may have erased the image
  const auto docker = state.image.empty() ? std::nullopt : Docker::find();
  // If these fail too, reading the file that is out of reach gives the better error.
  if (!docker || !docker->chown_as_root(folder, state.image)) by_sudo();
}

Listing list_results(const RunFolder& folder, const RunState& state) {
  if ((!path_exists(folder.baseline()) && !state.has_begun_elsewhere) || !path_exists(folder.work())) return {};
  take_ownership(folder, state);
  const Words outputs = words_in(folder.outputs());
  const Words checkpoints = words_in(folder.checkpoints());
  const bool is_reclaimed = state.job.ending == wire::Ending::kReclaimed;
  // A computer that has never heard of a sweep's trials gets what they left by way of their holder.
  if (state.role == wire::Role::kHolder && state.job.phase == wire::Phase::kEnded) gather_guests(folder);
  const Manifest baseline = path_exists(folder.baseline()) ? load_manifest(folder.baseline()) : Manifest();
  // --output says what is wanted in the end. A job that is to go on needs its checkpoints, which could be any file.
  Words also = is_reclaimed ? Words{"."} : state.job.has_succeeded() ? Words() : checkpoints;
  also.emplace_back(kInputChanges);
  const auto look = [&] { return choose_results(scan_job_folder(folder.work(), outputs), baseline, outputs, also); };
  Listing listing = state.job.phase == wire::Phase::kRunning ? steady_listing(folder, look) : look();
  // The job may have been killed while this looked.
  if (is_reclaimed || (state.has_spot_notice && state.job.phase == wire::Phase::kRunning)) {
    const Words cut_off = words_in(folder.cut_off());
    set_apart(listing, [&](const Entry& entry) { return !is_log(entry.path) && has(cut_off, entry.path); });
  }
  Tree work(folder.work());
  for (const std::string& path : listing.busy) {
    const auto file = work.look_at(path);
    if (file && file->changed_at() < state.job.ended_at - kRestingAfter) listing.resting.push_back(path);
  }
  hold_back_unfinished(listing, checkpoints);
  make_links_relative(listing.entries, folder);
  return listing;
}

Listing list_unfinished(const RunFolder& folder, const RunState& state) {
  if (state.job.ending != wire::Ending::kReclaimed) return {};
  Tree work(folder.work());
  Listing unfinished;
  for (const std::string& path : list_results(folder, state).busy) {
    if (const auto file = work.look_at(path)) unfinished.entries.push_back(*file);
  }
  std::ranges::sort(unfinished.entries, {}, &Entry::path);
  return unfinished;
}

void send_results(const RunFolder& folder, const std::vector<Wanted>& files, std::function<void(Batch)> send) {
  Batcher batcher(std::move(send));
  const fs::path work = folder.work();
  for (const Wanted& wanted : files) {
    const Fd file = is_safe_path(wanted.entry.path) ? try_open_file(work / wanted.entry.path, kOpenResult) : Fd();
    if (!file) continue;
    const bool resumes =
        wanted.offset <= wanted.entry.size && content_hash_of_prefix(file.get(), wanted.offset) == wanted.prefix_hash;
    batcher.add(wanted.entry, resumes ? wanted.offset : 0, read_unchanged(file.get(), wanted.entry), file.get());
  }
  batcher.flush();
}

bool chown_back(const RunFolder& folder) {
  // The owner as this process sees it: under rootless Docker that is root.
  struct stat owner {};
  if (::stat(folder.control_folder().c_str(), &owner) != 0) return true;
  const bool job_is_running = exit_status::read(folder) == exit_status::kRunning;
  const bool has_control_folder = chown_tree(AT_FDCWD, folder.control_folder().c_str(), owner, job_is_running);
  return chown_tree(AT_FDCWD, folder.tree().c_str(), owner, job_is_running) && has_control_folder;
}

}  // namespace rrun::agent
