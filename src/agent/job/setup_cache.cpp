#include "agent/job/setup_cache.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

constexpr const char* kBefore = "RRUN_BEFORE_SETUP";  // NAME=HASH for each variable, with ! after a secret's
constexpr std::size_t kHashLength = 12;

struct SetupChanges {
  Variables set;
  Words unset;
  std::string folder;
  Words temporary_files;
};

void name_keys(SetupChanges& it, Keys& key) {
  key("set", it.set);
  key("unset", it.unset);
  key("folder", it.folder);
  key("temporary_files", it.temporary_files);
}

std::string short_hash(const std::string& value) { return content_hash(value).substr(0, kHashLength); }

// A /tmp that is mounted from outside is not the container's own.
Words temporary_files(const RunFolder& folder) {
  struct stat root {};
  struct stat temporary {};
  const bool is_own = folder.root == kRootInside && ::stat("/", &root) == 0 && ::stat("/tmp", &temporary) == 0 &&
                      root.st_dev == temporary.st_dev;
  if (!is_own) return {};
  const std::string mounts = read_if_any("/proc/self/mounts", kMiB);
  Words paths;
  for (const std::string path : items_in("/tmp")) {
    if (is_plain(path, "/._-") && !contains(mounts, " " + path)) paths.push_back(path);  // nor is a mount below it
  }
  return paths;
}

std::optional<SetupChanges> load(const RunFolder& folder) {
  const auto bytes = try_read_file(folder.kept_setup(), 16 * kMiB);
  return bytes ? std::optional(from_cbor<SetupChanges>(*bytes)) : std::nullopt;
}

}  // namespace

void mark_before_setup(Variables& variables, const wire::Start& start) {
  if (start.setup_key.empty()) return;
  Words marks;
  for (const auto& [name, value] : variables) {
    const char* secrecy = has(start.secret_names, name) ? "!" : "";
    if (is_plain(name, "_")) marks.push_back(fmt::format("{}={}{}", name, short_hash(value), secrecy));
  }
  variables[kBefore] = join(marks, " ");
}

void remember_setup(const RunFolder& folder, Variables& variables) {
  const auto note = variables.extract(kBefore);
  if (!note) return;
  SetupChanges changes{variables, {}, fs::current_path(), temporary_files(folder)};
  std::erase_if(changes.set, [](const auto& each) { return !is_plain(each.first, "_"); });
  Words private_values;
  for (const std::string& mark : split(note.mapped(), ' ')) {
    const Assignment before = split_assignment(mark);
    const auto present = variables.find(before.name);
    const bool is_unchanged =
        present != variables.end() && before.value.value_or("").starts_with(short_hash(present->second));
    if (mark.ends_with('!') && !is_unchanged) return;  // its new value may be as secret as the old
    if (mark.ends_with('!') && !present->second.empty()) private_values.push_back(present->second);
    if (is_unchanged) changes.set.erase(before.name);
    if (present == variables.end()) changes.unset.push_back(before.name);
  }
  for (const auto& change : changes.set) {
    if (std::ranges::any_of(private_values, [&](auto& value) { return contains(change.second, value); })) return;
  }
  write_file_atomically(folder.kept_setup(), to_cbor(changes));
  ::chmod(folder.kept_setup().c_str(), 0644);
}

bool recall_setup(const RunFolder& folder, Command& command) {
  const auto changes = load(folder);
  if (!changes || !path_exists(changes->folder)) return false;
  for (const auto& [name, value] : changes->set) (*command.environment)[name] = value;
  for (const std::string& name : changes->unset) command.environment->erase(name);
  command.folder = changes->folder;
  return true;
}

void clear_temporary_files(const RunFolder& folder) {
  const auto changes = load(folder);
  for (const std::string& path : changes ? temporary_files(folder) : Words()) {
    if (!has(changes->temporary_files, path)) remove_tree(path);
  }
}

}  // namespace rrun::agent
