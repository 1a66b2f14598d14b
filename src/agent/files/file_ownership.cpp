#include "agent/files/file_ownership.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "agent/state/exit_status.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "sync/manifest.hpp"

namespace rrun::agent {
namespace {

bool reclaim(int folder, const char* name, const struct stat& status, const struct stat& owner, bool job_is_running) {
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

// By descriptors, since it visits every file at the end of every run.
bool chown_tree(int parent, const char* name, const struct stat& owner, bool job_is_running) {
  struct stat status {};
  if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return errno == ENOENT;
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) return true;
  if (!reclaim(parent, name, status, owner, job_is_running)) return false;
  if (!S_ISDIR(status.st_mode)) return true;
  const int descriptor = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return errno == ENOENT;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::fdopendir(descriptor), ::closedir);
  bool all = true;
  while (const dirent* item = ::readdir(folder.get())) {
    const auto* child = static_cast<const char*>(item->d_name);
    if (!is_one_of(child, {".", ".."})) all = chown_tree(descriptor, child, owner, job_is_running) && all;
  }
  return all;
}

}  // namespace

bool chown_back(const RunFolder& folder) {
  // The owner as this process sees it: under rootless Docker that is root.
  struct stat owner {};
  if (::stat(folder.control_folder().c_str(), &owner) != 0) return true;
  const bool job_is_running = exit_status::read(folder) == exit_status::kRunning;
  const bool has_control_folder = chown_tree(AT_FDCWD, folder.control_folder().c_str(), owner, job_is_running);
  return chown_tree(AT_FDCWD, folder.work().c_str(), owner, job_is_running) && has_control_folder;
}

}  // namespace rrun::agent
