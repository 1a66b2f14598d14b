#include "agent/ownership.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "sync/manifest.hpp"

namespace rrun::agent {
namespace {

bool reclaim(const fs::path& path, const struct stat& owner) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return errno == ENOENT;
  const mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
  const bool taken = status.st_uid == owner.st_uid || ::lchown(path.c_str(), owner.st_uid, owner.st_gid) == 0;
  return taken &&
         ((status.st_mode & needed) == needed || ::chmod(path.c_str(), (status.st_mode & 07777U) | needed) == 0);
}

}  // namespace

bool reclaim_files(const RunFolder& folder) try {
  // The owner as this process sees it: under rootless Docker that is root.
  struct stat owner {};
  if (::stat(folder.exchange().c_str(), &owner) != 0) return true;
  bool all = true;
  for (const fs::path& root : {folder.exchange(), folder.work()}) {
    all = reclaim(root, owner) && all;
    scan_tree(root, [&](const Entry& entry) {
      const bool reclaimed = reclaim(root / entry.path, owner);
      all = all && reclaimed;
      return reclaimed && entry.is_folder();
    });
  }
  return all;
} catch (const Error&) {
  return false;
}

}  // namespace rrun::agent
