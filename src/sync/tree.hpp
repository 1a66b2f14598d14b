#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "sync/manifest.hpp"

namespace rrun {

// The file system takes no such name: it is too long, is not UTF-8, or has a forbidden character.
class NameRefused : public Error {
 public:
  using Error::Error;
};

// A folder that paths from elsewhere are written into. No link is ever followed, so nothing can land outside it.
class Tree {
 public:
  explicit Tree(fs::path root);

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] int descriptor() const { return root_fd_.get(); }

  [[nodiscard]] std::optional<Entry> look_at(const std::string& path);

  void make_folder(const std::string& path);
  void make_link(const Entry& link);
  Fd open_for_writing(const std::string& path, std::uint64_t offset);

  // Spares the way to a file that is in the same folder as the last, while nothing else changes the tree.
  struct OpenFolder {
    std::string path;
    Fd descriptor;
  };
  Fd open_for_writing(const std::string& path, std::uint64_t offset, OpenFolder& last);

  void move(const std::string& from, const std::string& to);

  // Moves a file or link from `source`, and returns it as it arrived, whatever is done to it right afterwards.
  Entry take(Tree& source, const std::string& from, const std::string& to);

  // The file or link that has the name of a folder on the way to `path`. Empty if there is none.
  std::string obstacle_to(const std::string& path);

  // By any process, in any container. False where the system cannot tell, as on network file systems.
  bool is_open_for_writing(const std::string& path);

  // Empty unless it can be read.
  Fd open_for_reading(const std::string& path);
  void set_folder_mode(const Entry& folder);

  // Removes a file, a link or an empty folder; anything else stays.
  void remove(const std::string& path);

 private:
  enum class IfMissing { kMake, kGiveUp };
  void copy_across_mounts(Tree& source, Entry entry, const std::string& to);
  Fd open_folder(std::string_view path, IfMissing if_missing);
  Fd open_parent(const std::string& path, IfMissing if_missing);
  [[noreturn]] void fail(std::string_view action, std::string_view path) const;

  fs::path root_;
  Fd root_fd_;
};

// Of two files, or of two links. False for anything else.
bool have_same_content(Tree& one, const std::string& path, Tree& other, const std::string& other_path);

// Gives a written file the mode and time of `entry`.
void apply_attributes(int file, const Entry& entry);

}  // namespace rrun
