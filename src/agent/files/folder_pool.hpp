#pragma once

#include <functional>
#include <vector>

#include "agent/state/run_folder.hpp"
#include "base/time.hpp"

namespace rrun::agent {

// Numbered folders of one kind that outlive the runs that use them. A run uses one for as long as its own folder
// exists.
class FolderPool {
 public:
  FolderPool(fs::path root, RunFolder user) : root_(std::move(root)), user_(std::move(user)) {}

  // The one that this run has; else one in use that `may_share`; else the first that is free.
  [[nodiscard]] fs::path take(const std::function<bool(const fs::path&)>& may_share = {}) const;

  // Makes a further run a user of the slot that a path is `inside`, if it is in one.
  static void hold_for(const RunFolder& user, const fs::path& inside);

  [[nodiscard]] std::vector<fs::path> all() const;
  [[nodiscard]] bool is_in_use(const fs::path& slot) const { return count_users(slot) > 0; }
  [[nodiscard]] bool is_shared(const fs::path& slot) const { return count_users(slot) > 1; }

  // Removes those that nothing has used for `age`, after calling `before` with each.
  void remove_unused(Seconds age, const std::function<void(const fs::path&)>& before = {}) const;

 private:
  [[nodiscard]] Fd lock() const;
  [[nodiscard]] bool is_alive(const fs::path& mark) const;
  [[nodiscard]] std::ptrdiff_t count_users(const fs::path& slot) const;

  fs::path root_;
  RunFolder user_;
};

}  // namespace rrun::agent
