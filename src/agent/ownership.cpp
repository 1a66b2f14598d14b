#include "agent/ownership.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "agent/verdict.hpp"
#include "base/error.hpp"
#include "sync/manifest.hpp"

namespace rrun::agent {
namespace {

bool reclaim(const fs::path& path, const struct stat& owner, bool job_is_running) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return errno == ENOENT;
  const mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
  // A job that runs as neither root nor the owner must keep its files, or its next write would fail.
  if (job_is_running && status.st_uid != 0 && status.st_uid != owner.st_uid) {
    const mode_t for_others = needed >> 6U;
    return (status.st_mode & for_others) == for_others ||
           ::chmod(path.c_str(), (status.st_mode & 07777U) | for_others) == 0;
  }
  const bool taken = status.st_uid == owner.st_uid || ::lchown(path.c_str(), owner.st_uid, owner.st_gid) == 0;
  return taken &&
         ((status.st_mode & needed) == needed || ::chmod(path.c_str(), (status.st_mode & 07777U) | needed) == 0);
}

}  // namespace

bool reclaim_files(const RunFolder& folder) try {
  // The owner as this process sees it: under rootless Docker that is root.
  struct stat owner {};
  if (::stat(folder.exchange().c_str(), &owner) != 0) return true;
  const bool job_is_running = verdict::read(folder) == verdict::kRunning;
  bool all = true;
  for (const fs::path& root : {folder.exchange(), folder.work()}) {
    all = reclaim(root, owner, job_is_running) && all;
    scan_tree(root, [&](const Entry& entry) {
      const bool reclaimed = reclaim(root / entry.path, owner, job_is_running);
      all = all && reclaimed;
      return reclaimed && entry.is_folder();
    });
  }
  return all;
} catch (const Error&) {
  return false;
}

}  // namespace rrun::agent
