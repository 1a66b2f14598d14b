#include "agent/files/input_changes.hpp"

#include <set>

#include "agent/ec2/disks.hpp"
#include "base/files.hpp"
#include "sync/results.hpp"

namespace rrun::agent {
namespace {

// For data that is used where it lies, where nothing can be dropped, and which may be millions of files.
constexpr Seconds kLongestLook = 5s;

struct Changes {
  Manifest written;
  bool has_any = false;  // also if a file was only removed
};

// A new link to a file changes its ctime, and nothing else.
Changes changes_in(const fs::path& root, const std::string& only, Instant since, Instant give_up_at) {
  std::set<std::string, std::less<>> changed_folders;
  if (only.empty() && modified_at(root) > since) changed_folders.emplace();
  Changes changes;
  scan_tree(root, [&](const Entry& entry) {
    if ((!only.empty() && entry.path != only) || name_of(entry.path) == "__pycache__") {
      changed_folders.erase(std::string(parent_of(entry.path)));
      return false;
    }
    if (entry.is_folder() && modified_at(root / entry.path) > since) changed_folders.insert(entry.path);
    if (entry.changed_at() > since && (entry.modified_at() > since || changed_folders.contains(parent_of(entry.path))))
      changes.written.push_back(entry);
    return entry.is_folder() && now() < give_up_at;
  });
  changes.has_any = !changes.written.empty() || !changed_folders.empty() || !path_exists(root / only);
  return changes;
}

void put_among_results(const fs::path& file, const fs::path& place) {
  fs::create_directories(place.parent_path());
  fs::remove(place);
  std::error_code other_disk;
  fs::create_hard_link(file, place, other_disk);
  if (other_disk) fs::copy_file(file, place);
}

// Returns what the user is told, if anything has changed.
std::string save_changes(const RunFolder& folder, const RunState& state, const std::string& name,
                         const fs::path& path) {
  const bool is_copy = is_copy_of_input(folder, state, path);
  const bool is_folder = fs::is_directory(path);
  const fs::path root = is_folder ? path : path.parent_path();
  const Changes changes =
      changes_in(root, is_folder ? "" : path.filename(), state.job.started_at, is_copy ? kNever : now() + kLongestLook);
  if (!changes.has_any) return {};
  const Words paths = each_of(changes.written, &Entry::path);
  const std::string what =
      fmt::format("The input {} was changed while the job ran{}{}. ", name, paths.empty() ? "" : ": ", some_of(paths));
  if (!is_copy) return what + "That is the original, in " + printable(path.native());
  if (paths.empty()) return what + "The original is as it was";
  const fs::path place = fs::path(kInputChanges) / name;
  for (const std::string& each : paths) put_among_results(root / each, folder.work() / place / each);
  return what + "The original is as it was, and the new files are among the results, in " + place.native();
}

}  // namespace

bool is_copy_of_input(const RunFolder& folder, const RunState& state, const std::string& path) {
  const fs::path data = state.data.empty() ? data_folder(folder, state.terms.may_install) : fs::path(state.data);
  return path.starts_with((data / "inputs/").native());
}

std::string save_input_changes(const RunFolder& folder, const RunState& state, const Variables& inputs) {
  Words notes;
  for (const auto& [variable, path] : inputs) {
    const std::string name = replace_all(variable, "RRUN_INPUT_", "");
    try {
      if (std::string note = save_changes(folder, state, name, path); !note.empty()) notes.push_back(std::move(note));
    } catch (const std::exception& failure) {
      if (is_copy_of_input(folder, state, path))
        notes.push_back(fmt::format("What was written into the input {} cannot be saved: {}", name, failure.what()));
    }
  }
  if (!notes.empty()) notes.emplace_back("Inputs are for reading. To go on from a run's results, use --resume RUN.");
  return join(notes, "\n");
}

}  // namespace rrun::agent
