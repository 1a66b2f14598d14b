#include "sync/replica.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "sync/batch.hpp"

namespace rrun {

namespace {

// A scan does not list pipes and sockets.
void remove_special_files(const fs::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
  while (const dirent* item = stream ? ::readdir(stream.get()) : nullptr) {
    const bool is_special =
        item->d_type == DT_FIFO || item->d_type == DT_SOCK || item->d_type == DT_CHR || item->d_type == DT_BLK;
    if (is_special) ::unlinkat(::dirfd(stream.get()), static_cast<const char*>(item->d_name), 0);
  }
}

}  // namespace

bool Replica::holds(const Manifest& offered) const { return path_exists(seal_file()) && last_offer() == offered; }

void Replica::remove(const std::string& path) const {
  if (remove_tree(tree_ / path)) return;
  std::error_code reported_below;
  fs::permissions((tree_ / path).parent_path(), fs::perms::owner_all, fs::perm_options::add, reported_below);
  if (!remove_tree(tree_ / path)) {
    throw Error(fmt::format("cannot remove {}, which an earlier run left", printable((tree_ / path).native())),
                "End the machine with `rrun down`, and launch again.");
  }
}

Needs Replica::reconcile(const Manifest& offered, const StrayRule& rule) const {
  const Manifest earlier = last_offer();
  const bool was_sealed = path_exists(seal_file());
  const Manifest sealed = load_manifest_if_any(seal_file());
  Needs needs{std::string(offered.size(), '1')};
  fs::create_directories(tree_);
  if (was_sealed) remove_special_files(tree_);
  scan_tree(tree_, [&](const Entry& here) {
    const Entry* wanted = find_entry(offered, here.path);
    if (was_sealed && here.is_folder()) remove_special_files(tree_ / here.path);
    if (wanted == nullptr && rule) {
      if (const Stray fate = rule(here); fate != Stray::kRemove) return fate == Stray::kKeep && here.is_folder();
    }
    const bool is_that_version =
        wanted != nullptr && wanted->kind == here.kind &&
        (here.is_folder() || (is_in(earlier, *wanted) && (!was_sealed || is_in(sealed, here))));
    if (!is_that_version) {
      remove(here.path);
      return false;
    }
    const auto index = static_cast<std::size_t>(wanted - offered.data());
    // A file gets its time last, so only a whole one has it.
    if (looks_alike(here, *wanted) || (was_sealed && here.is_file())) needs.bytes[index] = '0';
    if (here.size < wanted->size) needs.offsets[index] = here.size;
    return here.is_folder();
  });
  fs::remove(seal_file());
  if (earlier != offered || !path_exists(record_)) save_manifest(record_, offered);
  return needs;
}

void Replica::borrow(const Replica& other, const Manifest& offered, Needs& needs) const try {
  const Manifest theirs = other.last_offer();
  const Manifest sealed = load_manifest_if_any(other.seal_file());
  if (theirs != other.last_offer()) return;  // the two must be of one offer
  Tree tree(tree_);
  Batcher batcher([&tree](const Batch& batch) { unpack(batch, tree); });
  Needs rest = needs;
  for (std::size_t index = 0; index < offered.size(); ++index) {
    const Entry& entry = offered[index];
    const Entry* copy =
        needs.wants(index) && entry.is_file() && is_in(theirs, entry) ? find_entry(sealed, entry.path) : nullptr;
    if (copy == nullptr) continue;
    needs.offsets.erase(index);
    const Fd file = try_open_file(other.tree_ / entry.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (batcher.add(entry, 0, read_unchanged(file.get(), *copy))) rest.bytes[index] = '0';
  }
  batcher.flush();
  needs.bytes = rest.bytes;
} catch (const Error&) {
  // The neighbour is being changed or removed, so the sender has to send it.
}

void Replica::seal(const Manifest& offered) const {
  if (path_exists(seal_file())) return;
  save_manifest(seal_file(),
                scan_tree(tree_, [&](const Entry& here) { return find_entry(offered, here.path) != nullptr; }));
}

bool Replica::is_untouched_in(const Manifest& state) const {
  return path_exists(seal_file()) && std::ranges::all_of(load_manifest(seal_file()), [&](const Entry& entry) {
           return !entry.is_file() || is_in(state, entry) || contains(entry.path, "__pycache__/");
         });
}

void Replica::remove_strays() const {
  const Manifest offered = last_offer();
  scan_tree(tree_, [&](const Entry& here) {
    const bool is_stray = find_entry(offered, here.path) == nullptr;
    if (is_stray) remove(here.path);
    return !is_stray && here.is_folder();
  });
}

}  // namespace rrun
