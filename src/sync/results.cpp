#include "sync/results.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"

namespace rrun {
namespace {

bool is_cache(const fs::path& root, const std::string& folder) {
  return is_one_of(name_of(folder),
                   {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".ipynb_checkpoints"}) ||
         path_exists(root / folder / "pyvenv.cfg") || path_exists(root / folder / "conda-meta");
}

std::string without_numbers(const std::string& path) {
  std::string shape;
  for (const char c : path) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !shape.ends_with('0')) shape += is_digit ? '0' : c;
  }
  return shape;
}

bool is_log(const std::string& path) {
  return contains(name_of(path), "tfevents") ||
         is_one_of(fs::path(path).extension().native(), {".log", ".out", ".err", ".jsonl", ".csv", ".wandb"});
}

}  // namespace

Manifest scan_job_folder(const fs::path& root, const Words& outputs) {
  return scan_tree(root, [&](const Entry& entry) {
    const auto names_it = [&](const std::string& output) { return (output + "/").starts_with(entry.path + "/"); };
    return !entry.is_folder() || !is_cache(root, entry.path) || std::ranges::any_of(outputs, names_it);
  });
}

bool matches_output(const std::string& pattern, std::string_view path) {
  if (pattern == ".") return true;
  const int flags = contains(pattern, "**") ? 0 : FNM_PATHNAME;
  const std::string at_no_depth = replace_all(pattern, "**/", "");
  for (; !path.empty(); path = parent_of(path)) {
    const std::string text(path);
    if (text == pattern || ::fnmatch(pattern.c_str(), text.c_str(), flags) == 0 ||
        ::fnmatch(at_no_depth.c_str(), text.c_str(), FNM_PATHNAME) == 0) {
      return true;
    }
  }
  return false;
}

Listing choose_results(const Manifest& current, const Manifest& baseline, const Words& outputs) {
  std::vector<std::string_view> changed;
  for (const Entry& entry : current) {
    const Entry* before = find_entry(baseline, entry.path);
    if (before == nullptr || (entry.is_folder() ? !before->is_folder() : *before != entry))
      changed.emplace_back(entry.path);
  }
  Listing listing;
  for (const std::string& output : outputs) {
    if (std::ranges::none_of(changed, [&](auto path) { return matches_output(output, path); })) {
      listing.unmatched.push_back(output);
    }
  }
  const bool narrowed = !outputs.empty() && listing.unmatched.empty();
  std::set<std::string_view> chosen;
  for (std::string_view path : changed) {
    if (narrowed && std::ranges::none_of(outputs, [&](auto& output) { return matches_output(output, path); })) continue;
    while (!path.empty() && chosen.insert(path).second) path = parent_of(path);
  }
  for (const std::string_view path : chosen) listing.entries.push_back(*find_entry(current, path));
  return listing;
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
