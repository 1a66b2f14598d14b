#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "job/project.hpp"

namespace rrun {

// A git work tree, as `git status` shows it. Paths start from its top.
struct Checkout {
  struct Change {
    std::string path;
    Words blobs;  // what HEAD and the index have of it
    bool is_deleted = false;
  };

  fs::path top;
  GitState state;
  std::vector<Change> changes;
};

// Nothing if the folder is in no repository, or that has no commit yet.
std::optional<Checkout> look_at_checkout(const fs::path& folder, const CancelCheck& cancel_check);

// The files of `folder` that are as they were in that commit. None if git cannot tell.
Words files_as_in_commit(const fs::path& folder, const std::string& commit);

// By its absolute path.
using IsSent = std::function<bool(const fs::path&)>;

// By its name.
bool may_hold_secrets(std::string_view path);

// Whether a change's content may be shown: the file travels or is gone, and its name does not speak of secrets.
bool may_show(const Checkout& checkout, const Checkout::Change& change, const IsSent& is_sent);

// The uncommitted changes to what is sent, as a patch. The `untracked` files are only named.
std::string uncommitted_diff(const Checkout& checkout, const Words& untracked, const IsSent& is_sent,
                             const CancelCheck& cancel_check);

}  // namespace rrun
