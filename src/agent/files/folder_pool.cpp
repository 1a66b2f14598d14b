#include "agent/files/folder_pool.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "base/files.hpp"

namespace rrun::agent {
namespace {

constexpr const char* kUsers = "users";

}  // namespace

Fd FolderPool::lock() const {
  make_private_folder(root_.parent_path());
  return file_lock::open_locked(root_.parent_path(), O_RDONLY | O_DIRECTORY, LOCK_EX);
}

std::vector<fs::path> FolderPool::all() const {
  std::vector<fs::path> pool = items_in(root_);
  std::ranges::sort(pool);
  return pool;
}

bool FolderPool::is_alive(const fs::path& mark) const {
  return path_exists(user_.root.parent_path() / mark.filename());
}

std::ptrdiff_t FolderPool::count_users(const fs::path& slot) const {
  return std::ranges::count_if(items_in(slot / kUsers), [this](const fs::path& mark) { return is_alive(mark); });
}

fs::path FolderPool::take(const std::function<bool(const fs::path&)>& may_share) const {
  // A shared disk may have no lock. Of two that then mark the same slot, at least one sees the other, and tries again.
  for (Backoff backoff(50ms, 1s);; pause(backoff.next())) {
    const Fd held = lock();
    const std::vector<fs::path> pool = all();
    auto found =
        std::ranges::find_if(pool, [&](const fs::path& each) { return path_exists(each / kUsers / user_.run_id()); });
    if (found == pool.end() && may_share)
      found = std::ranges::find_if(pool, [&](auto& each) { return is_in_use(each) && may_share(each); });
    const bool wants_it_alone = found == pool.end();
    if (wants_it_alone) found = std::ranges::find_if(pool, [&](auto& each) { return !is_in_use(each); });
    fs::path slot = found == pool.end() ? root_ / "0" : *found;
    for (int number = 1; found == pool.end() && path_exists(slot); ++number) slot = root_ / std::to_string(number);
    for (const fs::path& mark : items_in(slot / kUsers)) {
      if (!is_alive(mark)) remove_tree(mark);
    }
    make_private_folder(slot / kUsers);
    open_file(slot / kUsers / user_.run_id(), O_WRONLY | O_CREAT);
    if (!wants_it_alone || !is_shared(slot)) return slot;
    remove_tree(slot / kUsers / user_.run_id());
  }
}

void FolderPool::hold_for(const RunFolder& user, const fs::path& inside) {
  const fs::path home = user.home();
  // The slot is the outermost such folder, since what it holds may have any name.
  fs::path slot = home;
  for (const fs::path& name : inside.native().starts_with(home.native() + "/") ? inside.lexically_relative(home) : "") {
    if (!path_exists((slot /= name) / kUsers)) continue;
    open_file(slot / kUsers / user.run_id(), O_WRONLY | O_CREAT);
    return;
  }
}

void FolderPool::remove_unused(Seconds age, const std::function<void(const fs::path&)>& before) const {
  const Fd held = lock();
  for (const fs::path& slot : all()) {
    std::error_code never_used;
    const auto used_at = fs::last_write_time(slot / kUsers, never_used);
    if (is_in_use(slot) || (!never_used && fs::file_time_type::clock::now() - used_at < age)) continue;
    if (before) before(slot);
    remove_tree(slot);
  }
  std::error_code not_empty;
  fs::remove(root_, not_empty);
}

}  // namespace rrun::agent
