#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/time.hpp"

namespace rrun {

// Reads to the end, so it suits pipes and /proc too. Fails past `limit` bytes.
std::string read_file(const fs::path& path, std::uint64_t limit);
std::optional<std::string> try_read_file(const fs::path& path, std::uint64_t limit);

// After a crash at any point, `path` holds either its old content or all of `bytes`.
void write_file_atomically(const fs::path& path, std::string_view bytes);

// Empty if it cannot be read.
std::string read_if_any(const fs::path& path, std::uint64_t limit);

// Overwrites the start of a file, which works on a full disk too. All may read it, as a container's user has to.
void write_in_place(const fs::path& path, std::string_view bytes);

// A file for the user, with the mode that the umask gives. `flag` is O_EXCL or O_TRUNC.
void write_users_file(const fs::path& path, std::string_view bytes, int flag);

// A missing folder has none.
std::vector<fs::path> items_in(const fs::path& folder);

// Makes `path` and missing parents; the folder itself is made private to the user.
void make_private_folder(const fs::path& path);

// Removes a tree, read-only folders included, without following links. False if something is left.
bool remove_tree(const fs::path& path);

// Never fails: what cannot be looked at is absent.
bool path_exists(const fs::path& path);

std::uint64_t size_or_zero(const fs::path& path);

// A lock that the kernel drops when its last holder ends, however it ends.
namespace file_lock {

// Holds the lock while the descriptor is open. Empty if another process has it.
Fd try_acquire(const fs::path& path);
bool is_held(const fs::path& path);
// These two wait for it, and go on without it on a file system that has no locks. `kind` is LOCK_EX or LOCK_SH.
Fd open_locked(const fs::path& path, int flags, int kind);
Fd wait_for(const fs::path& path, const CancelCheck& cancel_check);

}  // namespace file_lock

class TemporaryFolder {
 public:
  TemporaryFolder();
  explicit TemporaryFolder(fs::path path) : path_(std::move(path)) { make_private_folder(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { remove_tree(path_); }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Each line of a file of any size, the last one even if it has no newline. A missing file has none, and a line of
// more than a mebibyte is skipped.
void for_each_line(const fs::path& path, const std::function<void(std::string_view)>& take);

// The last `most` bytes of a file, from the start of a line if there is one.
std::string read_end_of(const fs::path& path, std::uint64_t most);

}  // namespace rrun
