#include "sync/sync_state.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "sync/manifest_file.hpp"

namespace rrun {

FilesByPath files_by_path(const Manifest& manifest) {
  FilesByPath files;
  for (const Entry& entry : manifest) {
    if (!entry.is_folder()) files.emplace_hint(files.end(), entry.path, entry);
  }
  return files;
}

Manifest manifest_of(const FilesByPath& files) {
  Manifest manifest;
  for (const auto& file : files) manifest.push_back(file.second);
  return manifest;
}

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
  Manifest paths;
  for (const std::string& path : sendable) paths.push_back({path});
  make_private_folder(place);
  save_manifest(place / "sendable", paths);
  save_manifest(place / "here", manifest_of(here));
  save_manifest(place / "there", manifest_of(there));
  if (folder) write_file_atomically(place / "folder", std::to_string(*folder));
}

}  // namespace rrun
