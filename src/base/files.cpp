#include "base/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace rrun {

namespace {

std::string read_to_end(const Fd& file, const fs::path& path, std::uint64_t limit) {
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

}  // namespace

std::string read_file(const fs::path& path, std::uint64_t limit) {
  return read_to_end(path == "-" ? Fd(::dup(STDIN_FILENO)) : open_file(path, O_RDONLY), path, limit);
}

std::optional<std::string> try_read_file(const fs::path& path, std::uint64_t limit) try {
  const Fd file = try_open_file(path, O_RDONLY);
  return file ? std::optional(read_to_end(file, path, limit)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  const fs::path staged = path.native() + "." + random_id(8);
  try {
    const Fd file = open_file(staged, O_WRONLY | O_CREAT | O_EXCL);
    write_all(file.get(), bytes, path.native());
    flush_file(file.get(), path.native());
    if (::rename(staged.c_str(), path.c_str()) != 0) throw_errno("write", path.native());
  } catch (const Error&) {
    ::unlink(staged.c_str());
    throw;
  }
}

std::string read_if_any(const fs::path& path, std::uint64_t limit) { return try_read_file(path, limit).value_or(""); }

void write_in_place(const fs::path& path, std::string_view bytes) {
  const Fd file = open_file(path, O_WRONLY | O_CREAT);
  ::fchmod(file.get(), 0644);
  write_all(file.get(), bytes, path.native());
}

void write_users_file(const fs::path& path, std::string_view bytes, int flag) {
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flag, 0666));
  if (!file) throw_errno("write", path.native());
  write_all(file.get(), bytes, path.native());
}

std::vector<fs::path> items_in(const fs::path& folder) {
  std::error_code missing;
  return {fs::directory_iterator(folder, missing), fs::directory_iterator()};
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

namespace {

// NFS gives the last for a lock on what is not open for writing, such as a folder.
bool has_no_locks(int error) { return error == ENOLCK || error == ENOSYS || error == EOPNOTSUPP || error == EBADF; }

}  // namespace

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

Fd file_lock::open_locked(const fs::path& path, int flags, int kind) {
  Fd file = open_file(path, flags);
  if (::flock(file.get(), kind) != 0 && !has_no_locks(errno)) throw_errno("lock", path.native());
  return file;
}

Fd file_lock::wait_for(const fs::path& path, const CancelCheck& cancel_check) {
  Fd file = open_file(path, O_RDWR | O_CREAT);
  while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && !has_no_locks(errno)) pause(kCancelCheckInterval, cancel_check);
  return file;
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

void for_each_line(const fs::path& path, const std::function<void(std::string_view)>& take) {
  const Fd file = try_open_file(path, O_RDONLY);
  std::string pending;
  bool is_skipping = false;
  while (file && read_some(file.get(), pending, kMiB)) {
    std::size_t start = 0;
    for (auto end = pending.find('\n'); end != std::string::npos; end = pending.find('\n', start)) {
      if (!std::exchange(is_skipping, false)) take(std::string_view(pending).substr(start, end - start));
      start = end + 1;
    }
    is_skipping = is_skipping || pending.size() - start > kMiB;
    pending.erase(0, is_skipping ? pending.size() : start);
  }
  if (!pending.empty()) take(pending);
}

std::string read_end_of(const fs::path& path, std::uint64_t most) {
  const Fd file = try_open_file(path, O_RDONLY);
  if (!file) return {};
  const std::uint64_t size = size_of(file.get());
  const std::uint64_t length = std::min(size, most);
  std::string end = read_at(file.get(), size - length, length);
  const auto newline = end.find('\n');
  if (length < size && newline != std::string::npos && newline + 1 < end.size()) end.erase(0, newline + 1);
  return end;
}

}  // namespace rrun
