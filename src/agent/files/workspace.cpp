#include "agent/files/workspace.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "agent/container/docker.hpp"
#include "agent/container/warm_container.hpp"
#include "agent/ec2/disks.hpp"
#include "agent/files/folder_pool.hpp"
#include "agent/files/input_changes.hpp"
#include "agent/files/results.hpp"
#include "agent/files/source_cache.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/system.hpp"
#include "base/units.hpp"
#include "sync/manifest.hpp"
#include "sync/tree.hpp"

namespace rrun::agent {
namespace {

FolderPool workspaces(const RunFolder& folder, const std::string& name) {
  if (!is_plain(name, "")) throw Error("a workspace has a plain name");
  return {folder.home() / "workspaces" / name, folder};
}

void move_into_work(Tree& work, const Replica& overlay, const Entry& entry) {
  if (!path_exists(overlay.tree() / entry.path)) return;  // moved before a crash
  const auto present = work.look_at(entry.path);
  if (present && present->is_folder() != entry.is_folder()) remove_tree(work.root() / entry.path);
  if (entry.is_folder()) return work.make_folder(entry.path);
  if (!parent_of(entry.path).empty()) work.make_folder(std::string(parent_of(entry.path)));
  fs::rename(overlay.tree() / entry.path, work.root() / entry.path);
}

void empty_control_folder(const RunFolder& folder, bool is_resumed) {
  fs::create_directories(folder.kept());
  for (const fs::path& item : std::vector<fs::path>(fs::directory_iterator(folder.control_folder()), {})) {
    const bool goes_on = is_resumed && (item == folder.baseline() || item == folder.subfolder_link());
    if (item != folder.kept() && !goes_on) remove_tree(item);
  }
}

void add_data(const RunFolder& folder, const RunState& state, wire::Start& start) {
  const fs::path data = data_folder(folder, state.terms.may_install);
  const bool in_container = !start.image.empty();
  const auto provide = [&](const fs::path& path) {
    make_private_folder(path.parent_path());
    make_private_folder(path);
    if (in_container) ::chmod(path.c_str(), 0777);  // it may run as any user
    if (in_container) append(start.docker_args, bind_mount(path, path));
    return path;
  };
  start.variables["RRUN_SCRATCH"] = provide(data / "scratch" / folder.container());
  const bool has_no_caches =
      state.terms.may_install || in_container || start.is_in_pod;  // elsewhere the user has some already
  if (has_no_caches || !start.tools.empty()) start.cache = provide(cache_folder(folder, data, start));
  if (has_no_caches) start.variables["RRUN_CACHE"] = start.cache;
  std::set<std::string> mounted;
  for (const auto& [variable, path] : start.inputs) {
    start.variables[variable] = path;
    if (in_container && mounted.insert(path).second) append(start.docker_args, bind_mount(path, path, ",readonly"));
  }
}

void leave_variables(const RunFolder& folder, const wire::Start& start) {
  std::string text;
  for (const auto& [name, value] : start.variables) {
    if (!has(start.secret_names, name)) text += fmt::format("{}={}{}", name, value, '\0');
  }
  write_in_place(folder.variables(), text);
}

// Ends the container, and undoes --setup, unless they are what this job would make.
void drop_what_differs(const RunFolder& folder, const wire::Start& start, bool is_resumed) {
  Words parts = start.docker_args + Words{start.setup_key, start.image};
  for (const auto& link : start.links) parts.push_back(link.first + " " + start.inputs.at(link.second));
  // A container goes on with the agent that made it, which would ignore what a later release asks for.
  if (!start.image.empty() && start.role != wire::Role::kDev) parts.push_back(own_executable().filename());
  if (start.is_in_pod) parts.push_back(host_name());  // what --setup did outside the folder has gone with the last pod
  const std::string key = content_hash(join(parts, "\n"));
  const bool has_setup = path_exists(folder.kept_setup()) || is_resumed;
  const bool is_same = try_read_file(folder.kept_key(), kKiB) == key && has_setup;
  if (is_same && (start.image.empty() || warm_container::is_there_or_restarts(folder))) return;
  if (path_exists(folder.kept_key())) {
    warm_container::remove(folder);
    if (!is_resumed) work_of(folder.place()).remove_strays();
  }
  fs::remove(folder.kept_setup());
  write_file_atomically(folder.kept_key(), key);
}

// By way of the group, since files that had changed their owner would all pass for results once they came back.
void open_to_group(const fs::path& top, mode_t of_the_owners_rights) {
  const auto open = [&](const Entry& entry) {
    const mode_t mode = entry.mode | ((entry.mode & of_the_owners_rights) >> 3U);
    if (entry.kind != Entry::Kind::kLink && mode != entry.mode)
      ::chmod((entry.path.empty() ? top : top / entry.path).c_str(), mode);
    return entry.is_folder();
  };
  struct stat status {};
  if (::stat(top.c_str(), &status) == 0 && open(entry_from_status("", status))) scan_tree(top, open);
}

void open_to_own_user(const RunFolder& folder, const RunState& state, const wire::Start& start) {
  open_to_group(folder.tree(), S_IRWXU);
  for (const auto& input : start.inputs) {
    if (is_copy_of_input(folder, state, input.second)) open_to_group(input.second, S_IRUSR | S_IXUSR);
  }
}

// They lie outside the tree, so that what git writes is no result. The links hold inside a container too.
void place_repositories(const RunFolder& folder, const wire::Start& start) {
  const fs::path arrived = overlay_of(folder, wire::kRepositories).tree();
  if (start.repositories.empty() || !path_exists(arrived)) return;
  remove_tree(folder.repositories());
  fs::rename(arrived, folder.repositories());
  Tree tree(folder.tree());
  for (std::size_t number = 0; number < start.repositories.size(); ++number) {
    const fs::path top = start.repositories[number];
    const fs::path target = (folder.repositories() / std::to_string(number)).lexically_relative(folder.tree() / top);
    tree.make_link({.path = top / ".git", .kind = Entry::Kind::kLink, .link_target = target});
  }
}

}  // namespace

fs::path cache_folder(const RunFolder& folder, const fs::path& data, const wire::Start& start) {
  // A dev machine's environment has to last through parking, which a data disk may not.
  const fs::path disk = start.role == wire::Role::kDev && !start.deps.empty() ? folder.home() : data;
  return disk / "cache" / (start.image.empty() ? "bare" : "containers");
}

void take_workspace(const RunFolder& folder, const std::string& name) {
  if (!name.empty() && !folder.has_workspace())
    fs::create_symlink(workspaces(folder, name).take(), folder.workspace_link());
}

void remove_workspaces(const RunFolder& folder, const std::string& name) {
  workspaces(folder, name).remove_unused(0s, [&](const fs::path& place) {
    const std::string container = container_of_workspace(place);
    warm_container::remove(RunFolder{place}, container);
    remove_tree(folder.home() / "scratch" / container);
    source_cache::keep(folder.home(), place);
  });
}

Needs reconcile_work(const RunFolder& folder, const Manifest& offered) {
  const Replica work = work_of(folder.place());
  if (!folder.has_workspace()) return work.reconcile(offered);
  if (path_exists(folder.entered())) {  // perhaps by root
    take_ownership(folder, {.image = read_if_any(folder.entered(), kKiB)});
  }

  // What the folder held after --setup, beyond what was sent, is what --setup made. No --setup is an empty one.
  Manifest made = path_exists(folder.kept_setup()) ? load_manifest_if_any(folder.tree_baseline()) : Manifest();
  bool is_intact = !path_exists(folder.kept_setup()) || work.is_untouched_in(made);
  if (!made.empty()) made = missing_from(work.last_offer(), std::move(made));
  const Words environments =
      path_exists(folder.kept_setup()) ? split(read_if_any(folder.environments(), kMiB), '\0') : Words();
  std::size_t survivors = 0;
  Needs needs = work.reconcile(offered, [&](const Entry& stray) {
    const Entry* before = find_entry(made, stray.path);
    const bool is_environment = has(environments, stray.path);
    if (!is_environment && (before == nullptr || *before != stray)) return Replica::Stray::kRemove;
    ++survivors;
    return is_environment ? Replica::Stray::kKeepWhole : Replica::Stray::kKeep;
  });
  is_intact = is_intact && survivors == made.size() + environments.size();
  if (!is_intact) fs::remove(folder.kept_setup());

  for (const fs::path& neighbour : FolderPool(folder.place().parent_path(), folder).all()) {
    if (neighbour != folder.place() && contains(needs.bytes, "1")) work.borrow(work_of(neighbour), offered, needs);
  }
  return needs;
}

void apply_overlays(const RunFolder& folder, const Words& names) {
  Tree work(folder.work());
  for (const std::string& name : names) {
    const Replica overlay = overlay_of(folder, name);
    const Manifest entries = overlay.last_offer();
    for (const Entry& entry : entries) move_into_work(work, overlay, entry);
    if (name != wire::kRestored) continue;
    save_manifest(folder.restored(), entries);
    ::chmod(folder.restored().c_str(), 0644);
  }
}

void prepare_work_folder(const RunFolder& folder, const RunState& state, wire::Start& start) {
  const bool is_resumed = start.role == wire::Role::kDev && state.attempt > 1;
  empty_control_folder(folder, is_resumed);
  if (!start.subfolder.empty() && !is_resumed) fs::create_symlink(start.subfolder, folder.subfolder_link());
  Tree work(folder.work());
  if (!state.terms.is_queued) add_data(folder, state, start);
  // Under rootless Docker our group is 0 inside.
  if (start.has_own_user) append(start.docker_args, {fmt::format("--group-add={}", ::getegid()), "--group-add=0"});
  if (folder.has_workspace()) leave_variables(folder, start);
  if (folder.has_workspace()) drop_what_differs(folder, start, is_resumed);
  // Only now, since they come and go with the driver, and a container that has none must not be dropped for that.
  for (const std::string& node : start.device_nodes) start.docker_args.push_back("--device=" + node);
  std::error_code is_there;
  if (start.role == wire::Role::kDev && state.terms.may_install)
    fs::create_directory_symlink(folder.work(), home_folder() / "work", is_there);
  apply_overlays(folder, start.overlays);
  if (!is_resumed) place_repositories(folder, start);
  for (const auto& [place, variable] : start.links)
    work.make_link({.path = place, .kind = Entry::Kind::kLink, .link_target = start.inputs.at(variable)});
  if (start.has_own_user) open_to_own_user(folder, state, start);
  // A workspace skips the installation next time, so no other job may point its editable packages elsewhere meanwhile.
  if (folder.has_workspace() && !start.deps.empty()) start.deps_key = content_hash(start.deps_key + folder.container());
  // Without a key, what --setup does is not kept. Overlays would pass for its work.
  if (!folder.has_workspace() || !start.overlays.empty()) start.setup_key.clear();
}

}  // namespace rrun::agent
