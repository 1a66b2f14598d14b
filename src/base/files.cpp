#include "base/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun {

std::string read_file(const fs::path& path, std::uint64_t limit) {
  const Fd file = path == "-" ? Fd(::dup(STDIN_FILENO)) : open_file(path, O_RDONLY);
  std::string bytes;
  for (errno = 0; read_some(file.get(), bytes, limit + 1); errno = 0) {
    if (bytes.size() > limit) {
      throw Error(fmt::format("{} is larger than the limit of {}",
                              path == "-" ? "what came on stdin" : printable(path.native()), format_size(limit)),
                  "Check that it is what you meant to give. Large data belongs in the source folder.");
    }
  }
  if (errno != 0) throw_errno("read", path.native());
  return bytes;
}

std::optional<std::string> try_read_file(const fs::path& path, std::uint64_t limit) {
  try {
    return read_file(path, limit);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  const fs::path staged = path.native() + "." + random_id(8);
  try {
    const Fd file = open_file(staged, O_WRONLY | O_CREAT | O_EXCL);
    write_all(file.get(), bytes, path.native());
    if (::fsync(file.get()) != 0 || ::rename(staged.c_str(), path.c_str()) != 0) throw_errno("write", path.native());
  } catch (const Error&) {
    ::unlink(staged.c_str());
    throw;
  }
}

void make_private_folder(const fs::path& path) {
  std::error_code reported_by_mkdir;
  fs::create_directories(path.parent_path(), reported_by_mkdir);
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("make the folder", path.native());
}

bool remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return true;
  ::chmod(path.c_str(), 0700);
  for (fs::recursive_directory_iterator item(path, error), end; item != end; item.increment(error)) {
    if (fs::is_directory(item->symlink_status(error))) ::chmod(item->path().c_str(), 0700);
  }
  fs::remove_all(path, error);
  return !error;
}

bool path_exists(const fs::path& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0;
}

std::uint64_t size_or_zero(const fs::path& path) {
  std::error_code missing;
  const std::uint64_t size = fs::file_size(path, missing);
  return missing ? 0 : size;
}

void flush_file_system([[maybe_unused]] int fd) {
#ifdef __linux__
  if (::syncfs(fd) != 0) throw_errno("flush files to the disk");
#else
  ::sync();
#endif
}

Fd file_lock::try_acquire(const fs::path& path) {
  Fd file = open_file(path, O_RDWR | O_CREAT);
  // `is_held` takes the lock for an instant, which must not pass for an owner.
  for (int attempt = 0; attempt < 5; ++attempt) {
    if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
    if (errno != EWOULDBLOCK) throw_errno("lock", path.native());
    pause(2ms);
  }
  return {};
}

bool file_lock::is_held(const fs::path& path) {
  const Fd file = try_open_file(path, O_RDONLY);
  return file && ::flock(file.get(), LOCK_SH | LOCK_NB) != 0;
}

TemporaryFolder::TemporaryFolder() {
  // TMPDIR may be that of a cluster job or a login that has ended.
  const std::string named = environment_value("TMPDIR").value_or("/tmp");
  for (const std::string& parent : {named, std::string("/tmp")}) {
    std::string pattern = fs::path(parent) / "rrun-XXXXXX";
    if (::mkdtemp(pattern.data()) == nullptr) continue;
    path_ = fs::absolute(pattern);
    return;
  }
  throw Error(
      fmt::format("cannot make a temporary folder in {}: {}", printable(named), std::generic_category().message(errno)),
      "Set TMPDIR to a folder that you can write to.");
}

}  // namespace rrun
