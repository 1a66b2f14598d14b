#include "sync/replica.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "sync/batch.hpp"
#include "sync/chunks.hpp"

namespace rrun {

namespace {

Manifest load_or_nothing(const fs::path& file) { return path_exists(file) ? load_with_inodes(file) : Manifest(); }

// In place of the earlier offer itself, which may take a hundred megabytes.
struct Likeness {
  std::vector<bool> by_entry;
  bool is_whole = false;
};

Likeness likeness(const Manifest& earlier, const Manifest& offered) {
  return {each_of(offered, [&](const Entry& entry) { return is_same_file_in(earlier, entry); }),
          earlier == offered && pack_inodes(earlier) == pack_inodes(offered)};
}

}  // namespace

bool Replica::is_sealed() const { return path_exists(seal_file()); }

Manifest Replica::last_offer() const { return load_or_nothing(record_); }

bool Replica::holds(const Manifest& offered) const {
  if (!is_sealed()) return false;
  const Manifest earlier = last_offer();
  return earlier == offered &&
         std::ranges::all_of(offered, [&](const Entry& entry) { return is_same_file_in(earlier, entry); });
}

void Replica::remove(const std::string& path) const {
  if (remove_tree(tree_ / path)) return;
  std::error_code reported_below;
  fs::permissions((tree_ / path).parent_path(), fs::perms::owner_all, fs::perm_options::add, reported_below);
  if (!remove_tree(tree_ / path)) {
    throw Error(fmt::format("cannot remove {}, which an earlier run left", printable((tree_ / path).native())),
                "End the machine with `rrun down`, and launch again.");
  }
}

void Replica::remove_or_keep_as_older(const Entry& here, const Entry* wanted) const {
  std::error_code failed;
  const bool is_of_use =
      wanted != nullptr && here.is_file() && std::min(here.size, wanted->size) >= kLeastSizeToCompare;
  // With room for the new versions of all that have been kept.
  std::uint64_t room = is_of_use ? 2 * wanted->size : 0;
  for (const fs::path& kept : is_of_use ? items_in(older_folder()) : std::vector<fs::path>())
    room += size_or_zero(kept);
  if (is_of_use && fs::space(tree_, failed).available > room && !failed) {
    fs::create_directory(older_folder(), failed);
    fs::rename(tree_ / here.path, older_folder() / content_hash(here.path), failed);
  }
  remove(here.path);
}

Fd Replica::open_older(const std::string& path) const {
  return try_open_file(older_folder() / content_hash(path), O_RDONLY | O_NOFOLLOW);
}

void Replica::note_older_versions(const Manifest& offered, Needs& needs) const {
  for (std::size_t index = 0; index < offered.size(); ++index) {
    const Entry& entry = offered[index];
    if (const Fd older = entry.size >= kLeastSizeToCompare && needs.wants(index) ? open_older(entry.path) : Fd())
      needs.older[index] = chunk_unit_for(std::max(entry.size, size_of(older.get())));
  }
}

Needs Replica::reconcile(const Manifest& offered, const StrayRule& rule) const {
  const Likeness as_before = likeness(last_offer(), offered);
  const bool was_sealed = is_sealed();
  const Manifest sealed = load_or_nothing(seal_file());
  Needs needs{std::string(offered.size(), '1')};
  if (fs::is_symlink(tree_)) fs::remove(tree_);  // a job's doing; what it leads to is not ours to empty
  fs::create_directories(tree_);
  const auto index_of = [&](const Entry& wanted) { return static_cast<std::size_t>(&wanted - offered.data()); };
  const auto is_that_version = [&](const Entry& here, const Entry& wanted) {
    return wanted.kind == here.kind && (here.is_folder() || (as_before.by_entry[index_of(wanted)] &&
                                                             (!was_sealed || is_same_file_in(sealed, here))));
  };
  Words special;
  Manifest still_here = scan_tree(
      tree_,
      [&](const Entry& here) {
        const Entry* wanted = find_entry(offered, here.path);

        if (wanted == nullptr && rule) {
          if (const Stray fate = rule(here); fate != Stray::kRemove) return fate == Stray::kKeep && here.is_folder();
        }
        if (wanted == nullptr || !is_that_version(here, *wanted)) {
          remove_or_keep_as_older(here, wanted);
          return false;
        }
        const std::size_t index = index_of(*wanted);
        // A file gets its time last, so only a whole one has it.
        if (looks_alike(here, *wanted) || (was_sealed && here.is_file())) needs.bytes[index] = '0';
        if (here.size < wanted->size) needs.offsets[index] = here.size;
        return here.is_folder() || !needs.wants(index);
      },
      &special);
  std::ranges::for_each(special, [this](const std::string& path) { ::unlink((tree_ / path).c_str()); });
  needs.untouched = std::move(still_here);
  fs::remove(seal_file());
  if (!as_before.is_whole || !path_exists(record_)) save_with_inodes(record_, offered);
  note_older_versions(offered, needs);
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
    const Entry* copy = needs.wants(index) && entry.is_file() && is_same_file_in(theirs, entry)
                            ? find_entry(sealed, entry.path)
                            : nullptr;
    if (copy == nullptr) continue;
    needs.offsets.erase(index);
    const Fd file = try_open_file(other.tree_ / entry.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (batcher.add(entry, 0, read_unchanged(file.get(), *copy), file.get())) rest.bytes[index] = '0';
  }
  batcher.flush();
  needs.bytes = rest.bytes;
} catch (const Error&) {
  // The neighbour is being changed or removed, so the sender has to send it.
}

void Replica::seal(const Manifest& offered, const Manifest& untouched) const {
  remove_tree(older_folder());
  if (path_exists(seal_file())) return;
  const auto is_offered = [&](const Entry& here) { return find_entry(offered, here.path) != nullptr; };
  if (2 * untouched.size() < offered.size()) return save_with_inodes(seal_file(), scan_tree(tree_, is_offered));
  Manifest present;
  present.reserve(offered.size());
  for (const Entry& entry : offered) {
    struct stat status {};
    if (const Entry* known = find_entry(untouched, entry.path); known != nullptr && !known->is_folder()) {
      present.push_back(*known);
    } else if (::lstat((tree_ / entry.path).c_str(), &status) == 0) {
      present.emplace_back(entry_from_status(entry.path, status)).link_target = entry.link_target;
    }
  }
  save_with_inodes(seal_file(), present);
}

bool Replica::is_untouched_in(const Manifest& state) const {
  return path_exists(seal_file()) && std::ranges::all_of(load_manifest(seal_file()), [&](const Entry& entry) {
           return !entry.is_file() || is_in(state, entry) || contains(entry.path, "__pycache__/");
         });
}

// The records come last: without them, nothing in the tree is trusted.
void Replica::move_to(const Replica& other) const {
  fs::rename(tree_, other.tree_);
  for (const auto& [from, to] : {std::pair(seal_file(), other.seal_file()), std::pair(record_, other.record_)}) {
    fs::rename(from.native() + kInodesEnding, to.native() + kInodesEnding);
    fs::rename(from, to);
  }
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
