#include "sync/checkpoints.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"

namespace rrun {
namespace {

std::string without_numbers(std::string_view path) {
  std::string shape;
  for (const char c : path) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !shape.ends_with('0')) shape += is_digit ? '0' : c;
  }
  return shape;
}

bool is_named_like_a_checkpoint(std::string_view name) {
  return contains_any(to_lower(name), {"ckpt", "checkpoint", "step", "epoch", "iter", "snapshot"}) ||
         without_numbers(name) == "0";
}

// The outermost folder that is one of a row, such as output/checkpoint-500. Empty if there is none.
std::string_view numbered_checkpoint_of(std::string_view path) {
  std::string_view found;
  for (path = parent_of(path); !path.empty(); path = parent_of(path)) {
    if (contains(without_numbers(name_of(path)), "0") && is_named_like_a_checkpoint(name_of(path))) found = path;
  }
  return found;
}

// The folder whose files belong together with this one. Empty if it stands alone.
std::string_view checkpoint_of(const std::string& path) {
  if (is_log(path)) return {};
  if (const std::string_view numbered = numbered_checkpoint_of(path); !numbered.empty()) return numbered;
  const bool holds_weights =
      is_one_of(fs::path(path).extension().native(),
                {".pt", ".pth", ".bin", ".safetensors", ".ckpt", ".npz", ".npy", ".pkl", ".distcp"});
  return holds_weights || is_named_like_a_checkpoint(name_of(parent_of(path))) ? parent_of(path) : "";
}

}  // namespace

bool is_log(const std::string& path) {
  return contains(name_of(path), "tfevents") ||
         is_one_of(fs::path(path).extension().native(), {".log", ".out", ".err", ".jsonl", ".csv", ".wandb"});
}

void hold_back_unfinished(Listing& listing) {
  std::set<std::string, std::less<>> unfinished;
  for (const std::string& path : listing.busy) unfinished.emplace(checkpoint_of(path));
  unfinished.erase("");
  std::erase_if(listing.entries, [&](const Entry& entry) {
    const std::string inside = entry.is_folder() ? entry.path + "/file" : entry.path;
    const std::string_view numbered = numbered_checkpoint_of(inside);
    // In a folder such as checkpoints/, a numbered file is a checkpoint of its own.
    const bool stands_alone = entry.is_folder() || contains(without_numbers(name_of(entry.path)), "0");
    const bool is_held = numbered.empty()
                             ? !stands_alone && unfinished.contains(parent_of(entry.path)) && !is_log(entry.path)
                             : unfinished.contains(numbered);
    if (is_held && !entry.is_folder()) listing.busy.push_back(entry.path);
    return is_held;
  });
}

Manifest whole_checkpoints(Manifest mirrored) {
  // By the row's shape, then in the order of the numbers: the shapes of each checkpoint's files.
  std::map<std::string, std::map<std::pair<std::size_t, std::string>, std::multiset<std::string>>> rows;
  for (const Entry& entry : mirrored) {
    const std::string inside = entry.is_folder() ? entry.path + "/file" : entry.path;
    const std::string folder(numbered_checkpoint_of(inside));
    if (folder.empty()) continue;
    auto& files =
        rows[fmt::format("{}/{}", parent_of(folder), without_numbers(name_of(folder)))][{folder.size(), folder}];
    if (entry.is_file() && !is_log(entry.path)) files.insert(without_numbers(entry.path.substr(folder.size())));
  }
  for (const auto& row : rows) {
    const auto newest = row.second.rbegin();
    const auto before = std::next(newest);
    if (!newest->second.empty() &&
        (before == row.second.rend() || std::ranges::includes(newest->second, before->second)))
      continue;
    const std::string prefix = newest->first.second + "/";
    std::erase_if(mirrored, [&](const Entry& entry) { return (entry.path + "/").starts_with(prefix); });
  }
  return mirrored;
}

Manifest superseded(const Manifest& mirrored, const Listing& listing) {
  if (!std::ranges::all_of(listing.busy, is_log)) return {};

  std::map<std::string, std::int64_t> newest_of_shape;
  for (const Entry& entry : listing.entries) {
    std::int64_t& newest = newest_of_shape[without_numbers(entry.path)];
    newest = std::max(newest, entry.changed_ns);
  }
  Manifest gone;
  std::set<std::string_view> unfinished_folders;
  for (const Entry& entry : mirrored) {
    if (find_entry(listing.entries, entry.path) != nullptr || std::ranges::count(listing.busy, entry.path) > 0)
      continue;
    if (!entry.is_file() || newest_of_shape[without_numbers(entry.path)] > entry.changed_ns) {
      gone.push_back(entry);
    } else if (find_entry(listing.entries, parent_of(entry.path)) == nullptr) {
      unfinished_folders.insert(parent_of(entry.path));
    }
  }
  unfinished_folders.erase("");
  std::erase_if(gone, [&](const Entry& entry) { return unfinished_folders.contains(parent_of(entry.path)); });
  return gone;
}

}  // namespace rrun
