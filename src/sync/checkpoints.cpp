#include "sync/checkpoints.hpp"

#include <algorithm>
#include <map>
#include <set>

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

// The outermost path that a pattern names; or, with none, the outermost folder that is one of a row, such as
// output/checkpoint-500. Empty if there is none.
std::string checkpoint_of(const Entry& entry, const Words& patterns) {
  std::string_view found;
  const bool may_be_one = entry.is_folder() || !patterns.empty();
  for (std::string_view path = may_be_one ? entry.path : parent_of(entry.path); !path.empty(); path = parent_of(path)) {
    const bool is_numbered = contains(without_numbers(name_of(path)), "0") && is_named_like_a_checkpoint(name_of(path));
    if (patterns.empty() ? is_numbered : matches_any(patterns, path)) found = path;
  }
  return std::string(found);
}

struct Contents {
  std::multiset<std::string> shapes;  // of all files but logs
  bool has_files = false;
};

// A weaker guess, for folders such as output/ in which a model and its optimizer are saved over and over.
bool is_saved_with_its_neighbours(const std::string& path) {
  return is_named_like_a_checkpoint(name_of(parent_of(path))) ||
         is_one_of(fs::path(path).extension().native(),
                   {".pt", ".pth", ".bin", ".safetensors", ".ckpt", ".npz", ".pkl", ".distcp"});
}

}  // namespace

bool is_log(const std::string& path) {
  return contains(name_of(path), "tfevents") ||
         is_one_of(fs::path(path).extension().native(), {".log", ".out", ".err", ".jsonl", ".csv", ".wandb"});
}

void hold_back_unfinished(Listing& listing, const Words& patterns) {
  const std::set<std::string> resting(listing.resting.begin(), listing.resting.end());
  std::set<std::string, std::less<>> checkpoints;
  std::set<std::string, std::less<>> folders;
  for (const std::string& path : listing.busy) {
    if (is_log(path)) continue;
    checkpoints.insert(checkpoint_of({path}, patterns));
    if (patterns.empty() && !resting.contains(path) && is_saved_with_its_neighbours(path))
      folders.emplace(parent_of(path));
  }
  folders.erase("");
  if (checkpoints.empty()) return;
  std::erase_if(listing.entries, [&](const Entry& entry) {
    const std::string checkpoint = checkpoint_of(entry, patterns);
    // In a folder such as checkpoints/, a numbered file is a checkpoint of its own.
    const bool stands_alone =
        entry.is_folder() || is_log(entry.path) || contains(without_numbers(name_of(entry.path)), "0");
    const bool is_held = checkpoint.empty() ? !stands_alone && folders.contains(parent_of(entry.path))
                                            : checkpoints.contains(checkpoint);
    if (is_held && !entry.is_folder()) listing.busy.push_back(entry.path);
    return is_held;
  });
}

Manifest whole_checkpoints(Manifest mirrored, const Words& patterns) {
  // By the row's shape, then in the order of the numbers.
  std::map<std::string, std::map<std::pair<std::size_t, std::string>, Contents>> rows;
  for (const Entry& entry : mirrored) {
    const std::string folder = checkpoint_of(entry, patterns);
    if (folder.empty()) continue;
    Contents& contents =
        rows[fmt::format("{}/{}", parent_of(folder), without_numbers(name_of(folder)))][{folder.size(), folder}];
    contents.has_files = contents.has_files || !entry.is_folder();
    if (entry.is_file() && !is_log(entry.path))
      contents.shapes.insert(without_numbers(entry.path.substr(folder.size())));
  }
  for (const auto& row : rows) {
    const auto newest = row.second.rbegin();
    const auto before = std::next(newest);
    const bool lacks_nothing =
        before == row.second.rend() || std::ranges::includes(newest->second.shapes, before->second.shapes);
    if (newest->second.has_files && lacks_nothing) continue;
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
    if (find_entry(listing.entries, entry.path) != nullptr || has(listing.busy, entry.path)) continue;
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
