#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace rrun {

// Reads to the end, so it suits pipes and /proc too. Fails past `limit` bytes.
std::string read_file(const fs::path& path, std::uint64_t limit);
std::optional<std::string> try_read_file(const fs::path& path, std::uint64_t limit);

// After a crash at any point, `path` holds either its old content or all of `bytes`.
void write_file_atomically(const fs::path& path, std::string_view bytes);

// Makes `path` and missing parents; the folder itself is made private to the user.
void make_private_folder(const fs::path& path);

// Removes a tree, read-only folders included, without following links. False if something is left.
bool remove_tree(const fs::path& path);

// Never fails: what cannot be looked at is absent.
bool path_exists(const fs::path& path);

std::uint64_t size_or_zero(const fs::path& path);

// Puts all that was written to the file system of `fd` on the disk.
void flush_file_system(int fd);

// A lock that the kernel drops when its last holder ends, however it ends.
namespace file_lock {

// Holds the lock while the descriptor is open. Empty if another process has it.
Fd try_acquire(const fs::path& path);
bool is_held(const fs::path& path);

}  // namespace file_lock

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { remove_tree(path_); }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace rrun
