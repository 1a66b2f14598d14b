#include "sync/two_way.hpp"

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"

namespace rrun {

SyncPlan plan_two_way(const Sides& agreed, const Sides& present) {
  std::set<std::string_view> paths;
  for (const Manifest* side : {&present.here, &present.there, &agreed.here}) {
    for (const Entry& entry : *side) paths.insert(entry.path);
  }
  SyncPlan plan;
  for (const std::string_view path : paths) {
    const Entry* here = find_entry(present.here, path);
    const Entry* there = find_entry(present.there, path);
    const Entry* was_here = find_entry(agreed.here, path);
    const Entry* was_there = find_entry(agreed.there, path);
    const bool is_new_here = here != nullptr && (was_here == nullptr || *here != *was_here);
    const bool is_new_there = there != nullptr && (was_there == nullptr || !is_still(*there, *was_there));
    if (is_new_here && is_new_there) {
      plan.conflicts.push_back(*there);
    } else if (is_new_here) {
      plan.send.push_back(*here);
    } else if (is_new_there) {
      plan.fetch.push_back(*there);
    } else if (here == nullptr && was_here != nullptr) {
      plan.gone_here.emplace_back(path);
    }
  }
  return plan;
}

bool is_still(const Entry& present, const Entry& known) {
  return looks_alike(present, known) && (known.changed_ns == 0 || present.changed_ns == known.changed_ns);
}

std::string conflict_name(const std::string& path, const std::string& mark) {
  constexpr std::size_t kLongestPart = 100;  // so that the whole is a name that file systems take
  const std::string extension = fs::path(path).extension();
  const std::size_t start = path.size() - name_of(path).size();
  std::size_t end = std::min(path.size() - extension.size(), start + kLongestPart);
  while (end > start && (static_cast<unsigned char>(path[end]) & 0xc0U) == 0x80) --end;  // not inside a character
  return fmt::format("{}.conflict-{}{}", path.substr(0, end), mark, extension.size() > kLongestPart ? "" : extension);
}

std::string unused_conflict_name(Tree& tree, const std::string& path) {
  std::string name;
  while (name.empty() || tree.look_at(name)) name = conflict_name(path, random_id(4));
  return name;
}

FilesByPath files_by_path(const Manifest& manifest) {
  FilesByPath files;
  for (const Entry& entry : manifest) {
    if (!entry.is_folder()) files.emplace_hint(files.end(), entry.path, entry);
  }
  return files;
}

Manifest manifest_of(const FilesByPath& files) { return each_of(files, &FilesByPath::value_type::second); }

SyncState SyncState::after_upload(const Manifest& uploaded) {
  SyncState state{files_by_path(uploaded), files_by_path(uploaded)};
  for (const auto& file : state.here) state.sendable.insert(file.first);
  return state;
}

SyncState SyncState::load(const fs::path& place) {
  SyncState state{files_by_path(load_manifest(place / "here")), files_by_path(load_manifest(place / "there"))};
  // Until the machine has listed a file that was uploaded, its entry is a copy of the one here.
  for (auto& [path, entry] : state.there) {
    if (const auto twin = state.here.find(path); twin != state.here.end() && twin->second == entry)
      entry.changed_ns = 0;
  }
  for (const Entry& entry : load_manifest_if_any(place / "sendable")) state.sendable.insert(entry.path);
  if (const auto inode = try_read_file(place / "folder", kKiB)) state.folder = std::stoull(*inode);
  return state;
}

// After a crash between two of these, a file is at worst compared again, or a deletion is not passed on.
void SyncState::save(const fs::path& place) const {
  make_private_folder(place);
  save_manifest(place / "sendable", each_of(sendable, [](const std::string& path) { return Entry{path}; }));
  save_manifest(place / "here", manifest_of(here));
  save_manifest(place / "there", manifest_of(there));
  if (folder) write_file_atomically(place / "folder", std::to_string(*folder));
}

}  // namespace rrun
