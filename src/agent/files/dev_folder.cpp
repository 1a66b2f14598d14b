#include "agent/files/dev_folder.hpp"

#include <algorithm>

#include "agent/files/results.hpp"
#include "agent/files/workspace.hpp"
#include "base/files.hpp"
#include "sync/manifest.hpp"

namespace rrun::agent {
namespace {

bool is_as_expected(Tree& work, const std::string& path, const Manifest& expected) {
  const Entry* known = find_entry(expected, path);
  const std::optional<Entry> present = work.look_at(path);
  return !present || (known != nullptr && is_still(*present, *known) && !work.is_open_for_writing(path));
}

// With the folders that this leaves empty.
void remove_file(Tree& work, const std::string& path) {
  work.remove(path);
  for (std::string_view folder = parent_of(path); !folder.empty(); folder = parent_of(folder)) {
    if (work.look_at(std::string(folder)).value_or(Entry()).is_folder()) work.remove(std::string(folder));
  }
}

void place(Tree& work, Tree& arrived, const Entry& entry, const Manifest& expected, Edited& edited) {
  const std::string& path = entry.path;
  const std::optional<Entry> copy = arrived.look_at(path);
  if (!copy || copy->size != entry.size) throw Error("it cannot be written on the machine, whose disk may be full");
  if (work.look_at(path).value_or(Entry()).is_folder()) work.remove(path);  // only if it is empty
  std::string obstacle = work.obstacle_to(path);
  if (obstacle.empty() && !is_as_expected(work, path, expected)) {
    const std::optional<Entry> present = work.look_at(path);
    if (present && have_same_content(work, path, arrived, path)) return edited.placed.push_back(*present);
    obstacle = path;
  }
  if (!obstacle.empty()) {
    const std::string name = unused_conflict_name(work, obstacle);
    work.move(obstacle, name);
    edited.set_aside.push_back(name);
  }
  edited.placed.push_back(work.take(arrived, path, path));
}

}  // namespace

Listing list_all_files(const RunFolder& folder, const RunState& state, Instant quiet_since) {
  take_ownership(folder, state);
  const Manifest sent = inside(folder.subfolder(), load_manifest_if_any(folder.upload_record()));
  const Manifest baseline = load_manifest_if_any(folder.baseline());
  // A folder that was sent may since have become a virtual environment too.
  Words environments;
  Listing listing{scan_job_folder(folder.work(), {}, &environments)};
  Tree work(folder.work());
  for (const Entry& entry : environments.empty() ? Manifest() : sent) {
    const auto hidden = find_entry(listing.entries, entry.path) == nullptr ? work.look_at(entry.path) : std::nullopt;
    if (hidden)
      listing.entries.insert(std::ranges::upper_bound(listing.entries, entry.path, {}, &Entry::path), *hidden);
  }
  std::erase_if(listing.entries, [&](const Entry& entry) {
    const bool is_of_setup =
        find_entry(sent, entry.path) == nullptr && (is_in(baseline, entry) || !path_exists(folder.baseline()));
    return entry.is_folder() || is_of_setup;
  });
  const auto is_being_written = test_for_writers(folder);
  set_apart(listing, [&](const Entry& entry) {
    return state.job.phase == wire::Phase::kRunning && !is_in(baseline, entry) &&
           (entry.changed_at() > quiet_since || is_being_written(entry));
  });
  return listing;
}

Edited apply_edits(const RunFolder& folder, const Edit& edit) {
  Tree work(folder.work());
  Tree arrived(overlay_of(folder, wire::kEdits).tree());
  Edited edited;
  for (const std::string& path : edit.removed) {
    if (is_as_expected(work, path, edit.expected)) {
      remove_file(work, path);
    } else if (!work.look_at(path).value_or(Entry()).is_folder()) {
      edited.refused[path] = "it has changed on the machine";
    }
  }
  for (const Entry& entry : edit.sent) {
    try {
      place(work, arrived, entry, edit.expected, edited);
    } catch (const std::exception& error) {
      edited.refused[entry.path] = error.what();
    }
  }
  remove_tree(folder.overlays());
  return edited;
}

}  // namespace rrun::agent
