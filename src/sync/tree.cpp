#include "sync/tree.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/hash.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sync/batch.hpp"

namespace rrun {
namespace {

std::string leaf(const std::string& path) { return std::string(name_of(path)); }

}  // namespace

Tree::Tree(fs::path root) : root_(std::move(root)) {
  std::error_code error;
  fs::create_directories(root_, error);
  errno = error.value();
  if (error) throw_errno("make the folder", root_.native());
  root_fd_ = open_file(root_, O_RDONLY | O_DIRECTORY);
}

void Tree::fail(std::string_view action, std::string_view path) const {
  const bool is_about_the_name = errno == EILSEQ || errno == ENAMETOOLONG || errno == EINVAL || errno == ENOENT;
  try {
    throw_errno(action, (root_ / path).native());
  } catch (const Error& error) {
    if (is_about_the_name) throw NameRefused(error.what());
    throw;
  }
}

Fd Tree::open_folder(std::string_view path, IfMissing if_missing) {
  Fd folder(::fcntl(root_fd_.get(), F_DUPFD_CLOEXEC, 0));
  for (const std::string& name : split(path, '/')) {
    struct stat status {};
    if (::fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (if_missing == IfMissing::kMake && ::mkdirat(folder.get(), name.c_str(), 0777) != 0 && errno != EEXIST)
        fail("make", path);
    } else if (S_ISDIR(status.st_mode) && (status.st_mode & S_IRWXU) != S_IRWXU) {
      ::fchmodat(folder.get(), name.c_str(), (status.st_mode & 0777U) | S_IRWXU, 0);  // until `set_folder_mode`
    }
    Fd next(::openat(folder.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!next && if_missing == IfMissing::kGiveUp) return {};
    if (!next) fail("write into", path);
    folder = std::move(next);
  }
  return folder;
}

Fd Tree::open_parent(const std::string& path, IfMissing if_missing) {
  if (!is_safe_path(path))
    throw Error(fmt::format("refusing the path {}, which would leave {}", in_quotes(path), printable(root_.native())));
  return open_folder(parent_of(path), if_missing);
}

std::optional<Entry> Tree::look_at(const std::string& path) {
  const Fd parent = open_parent(path, IfMissing::kGiveUp);
  struct stat status {};
  if (!parent || ::fstatat(parent.get(), leaf(path).c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  Entry entry = entry_from_status(path, status);
  if (entry.kind == Entry::Kind::kLink) entry.link_target = fs::read_symlink(root_ / path);
  return entry;
}

void Tree::make_folder(const std::string& path) {
  open_parent(path, IfMissing::kMake);
  open_folder(path, IfMissing::kMake);
}

void Tree::make_link(const Entry& link) {
  const Fd parent = open_parent(link.path, IfMissing::kMake);
  ::unlinkat(parent.get(), leaf(link.path).c_str(), 0);
  if (::symlinkat(link.link_target.c_str(), parent.get(), leaf(link.path).c_str()) != 0) fail("make", link.path);
}

Fd Tree::open_for_writing(const std::string& path, std::uint64_t offset) {
  OpenFolder none;
  return open_for_writing(path, offset, none);
}

Fd Tree::open_for_writing(const std::string& path, std::uint64_t offset, OpenFolder& last) {
  if (!last.descriptor || last.path != parent_of(path) || !is_safe_path(path))
    last = {std::string(parent_of(path)), open_parent(path, IfMissing::kMake)};
  const std::string name = leaf(path);
  const auto open = [&](int flags) {
    return Fd(::openat(last.descriptor.get(), name.c_str(),
                       O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC | flags, 0600));
  };
  if (Fd fresh = offset == 0 ? open(O_EXCL) : Fd()) return fresh;
  if (offset == 0) ::unlinkat(last.descriptor.get(), name.c_str(), 0);
  Fd file = open(0);
  if (!file) fail("write", path);
  const std::uint64_t size = size_of(file.get());
  if (size < offset) throw Error(fmt::format("a part of {} arrived out of order", in_quotes(path)));
  if (size > offset && ::ftruncate(file.get(), static_cast<off_t>(offset)) != 0) fail("write", path);
  return file;
}

void Tree::move(const std::string& from, const std::string& to) { take(*this, from, to); }

// It too appears only whole, and on the disk.
void Tree::copy_across_mounts(Tree& source, Entry entry, const std::string& to) {
  const Fd original = source.open_for_reading(entry.path);
  entry.path = fs::path(parent_of(to)) / (".rrun-" + content_hash(to));
  try {
    if (entry.is_file()) {
      const Fd copy = open_for_writing(entry.path, 0);
      if (!copy_content(entry, read_from(original.get()), original.get(), copy.get(), (root_ / to).native()))
        throw Error(fmt::format("{} changed while it was moved", printable((root_ / to).native())));
      apply_attributes(copy.get(), entry);
      flush_file(copy.get(), (root_ / to).native());
    } else {
      make_link(entry);
    }
    move(entry.path, to);
  } catch (const Error&) {
    remove(entry.path);
    throw;
  }
}

Entry Tree::take(Tree& source, const std::string& from, const std::string& to) {
  const Fd source_folder = source.open_parent(from, IfMissing::kMake);
  const Fd target_folder = open_parent(to, IfMissing::kMake);
  Entry moved = source.look_at(from).value_or(Entry());
  if (::renameat(source_folder.get(), leaf(from).c_str(), target_folder.get(), leaf(to).c_str()) != 0) {
    if (errno != EXDEV || moved.is_folder()) fail("write", to);
    copy_across_mounts(source, moved, to);
    source.remove(from);
  }
  moved.path = to;
  const std::optional<Entry> arrived = look_at(to);  // with a new ctime
  return arrived && looks_alike(*arrived, moved) ? *arrived : moved;
}

std::string Tree::obstacle_to(const std::string& path) {
  for (std::string_view folder = parent_of(path); !folder.empty(); folder = parent_of(folder)) {
    if (const auto there = look_at(std::string(folder)); there && !there->is_folder()) return there->path;
  }
  return {};
}

Fd Tree::open_for_reading(const std::string& path) {
  const Fd parent = open_parent(path, IfMissing::kGiveUp);
  return Fd(::openat(parent.get(), leaf(path).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

bool Tree::is_open_for_writing(const std::string& path) { return has_a_writer(open_for_reading(path)); }

void Tree::set_folder_mode(const Entry& folder) {
  if (!is_safe_path(folder.path)) return;
  if (const Fd opened = open_folder(folder.path, IfMissing::kGiveUp))
    ::fchmod(opened.get(), static_cast<mode_t>(folder.mode & 0777U));
}

void Tree::remove(const std::string& path) {
  const Fd parent = open_parent(path, IfMissing::kGiveUp);
  if (parent && ::unlinkat(parent.get(), leaf(path).c_str(), 0) != 0)
    ::unlinkat(parent.get(), leaf(path).c_str(), AT_REMOVEDIR);
}

bool have_same_content(Tree& one, const std::string& path, Tree& other, const std::string& other_path) {
  const std::optional<Entry> first = one.look_at(path);
  const std::optional<Entry> second = other.look_at(other_path);
  if (!first || !second || first->kind != second->kind || first->size != second->size) return false;
  if (!first->is_file()) return !first->is_folder() && first->link_target == second->link_target;
  const Fd left = one.open_for_reading(path);
  const Fd right = other.open_for_reading(other_path);
  bool is_same = left && right;
  for (std::uint64_t offset = 0; is_same && offset < first->size; offset += kMiB) {
    const std::uint64_t length = std::min(kMiB, first->size - offset);
    is_same = read_at(left.get(), offset, length) == read_at(right.get(), offset, length);
  }
  return is_same;
}

void apply_attributes(int file, const Entry& entry) {
  // Some file systems keep neither, and the content matters more.
  ::fchmod(file, static_cast<mode_t>(entry.mode & 0777U));
  const timespec time{entry.modified_ns / 1'000'000'000, entry.modified_ns % 1'000'000'000};
  const std::array times = {time, time};
  ::futimens(file, times.data());
}

}  // namespace rrun
