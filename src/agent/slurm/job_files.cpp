#include "agent/slurm/job_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <map>
#include <set>

#include "agent/files/results.hpp"
#include "agent/files/workspace.hpp"
#include "agent/state/block.hpp"
#include "base/files.hpp"
#include "base/system.hpp"
#include "sync/batch.hpp"
#include "sync/checkpoints.hpp"
#include "sync/tree.hpp"

namespace rrun::agent::slurm {
namespace {

enum class Way { kCopy, kLinkIfPossible };

bool is_any(const Entry& /*entry*/) { return true; }

// In place of whatever is there.
void put(const Entry& entry, const fs::path& from, const fs::path& to, Way way, const CancelCheck& keep_alive) {
  if (keep_alive) keep_alive();
  if (entry.is_folder() && fs::is_directory(fs::symlink_status(to))) return;
  remove_tree(to);
  if (entry.is_folder()) {
    fs::create_directory(to);
    return fs::permissions(to, static_cast<fs::perms>(entry.mode) | fs::perms::owner_all);
  }
  if (!entry.is_file()) return fs::create_symlink(entry.link_target, to);
  if (way == Way::kLinkIfPossible && ::link(from.c_str(), to.c_str()) == 0) return;
  const Fd original = open_file(from, O_RDONLY | O_NOFOLLOW);
  const Fd copy = open_file(to, O_WRONLY | O_CREAT | O_EXCL);
  const Entry present{.path = entry.path, .size = size_of(original.get())};
  if (!clone_file(original, copy))
    copy_content(present, read_from(original.get()), original.get(), copy.get(), to.native(), keep_alive);
  apply_attributes(copy.get(), entry);
}

void put_all(const Manifest& entries, const fs::path& from, const fs::path& to, Way way,
             const CancelCheck& keep_alive) {
  fs::create_directories(to);
  for (const Entry& entry : entries) put(entry, from / entry.path, to / entry.path, way, keep_alive);
}

// The shards of all nodes come together. Where two have written the same name, the first keeps it.
void lay_stage_over(const JobFolder& folder, const JobFolder& series, const Words& nodes,
                    const CancelCheck& keep_alive) {
  std::map<std::string, bool> is_folder;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    const fs::path results = series.results_of(nodes[node]);
    if (!path_exists(results))
      throw Error(fmt::format("the results of the earlier stage {} are not on the cluster", nodes[node]));
    std::set<std::string, std::less<>> moved;
    for (const Entry& entry : scan_tree(results, is_any)) {
      const auto taken = is_folder.find(entry.path);
      if (moved.contains(parent_of(entry.path)) || (taken != is_folder.end() && !(taken->second && entry.is_folder())))
        moved.insert(entry.path);
      const std::string path = moved.contains(entry.path) ? fmt::format("node-{}/{}", node, entry.path) : entry.path;
      is_folder[path] = entry.is_folder();
      fs::create_directories((folder.work() / path).parent_path());
      put(entry, results / entry.path, folder.work() / path, Way::kCopy, keep_alive);
    }
  }
}

// The old try's working folder, and the path by which it knows that, then lead nowhere. What it has open is copied.
void move_out_of_reach(const JobFolder& folder, int tries, const CancelCheck& keep_alive) {
  const fs::path old_tree = folder.tree();
  const fs::path new_tree = folder.place() / fmt::format("work-{}", tries + 1);
  const Words open = words_in(folder.open_files());
  const std::string prefix = folder.subfolder().empty() ? "" : folder.subfolder() + "/";
  remove_tree(new_tree);
  make_private_folder(new_tree);
  for (const Entry& entry : scan_tree(old_tree, is_any)) {
    const bool is_safe = entry.size > kMiB && !is_log(entry.path) &&
                         !(entry.path.starts_with(prefix) && has(open, entry.path.substr(prefix.size())));
    put(entry, old_tree / entry.path, new_tree / entry.path, is_safe ? Way::kLinkIfPossible : Way::kCopy, keep_alive);
  }
  const fs::path link = folder.tree_link().native() + ".new";
  remove_tree(link);
  fs::create_symlink(new_tree, link);
  fs::rename(link, folder.tree_link());
  remove_tree(old_tree);
}

Listing written_so_far(const RunFolder& folder) {
  return choose_results(scan_job_folder(folder.work(), words_in(folder.outputs())),
                        load_manifest_if_any(folder.baseline()), {});
}

}  // namespace

void copy_folder(const RunFolder& from, const RunFolder& to, const CancelCheck& keep_alive) {
  remove_tree(to.tree());
  put_all(scan_tree(from.tree(), is_any), from.tree(), to.tree(), Way::kCopy, keep_alive);
  fs::create_directories(to.kept());
  if (!from.subfolder().empty() && to.subfolder().empty()) fs::create_symlink(from.subfolder(), to.subfolder_link());
  if (path_exists(from.repositories()))
    put_all(scan_tree(from.repositories(), is_any), from.repositories(), to.repositories(), Way::kCopy, keep_alive);
}

void ready_for_node(const JobFolder& folder, const wire::Start& start) {
  fs::create_directories(folder.kept());
  write_file_atomically(folder.outputs(), join(start.outputs, {"\0", 1}));
  write_file_atomically(folder.checkpoints(), join(start.checkpoints, {"\0", 1}));
  // A dev machine's output goes on from one job to the next.
  const Progress before = folder.progress();
  folder.save(Progress{.stdout_size = before.stdout_size,
                       .stderr_size = before.stderr_size,
                       .marks_size = before.marks_size,
                       .samples_size = before.samples_size});
  block::save(folder.owner_file(), "");
  for (const fs::path& file : {folder.stdout_spool(), folder.stderr_spool(), folder.marks(), folder.samples(),
                               folder.metrics(), folder.warnings(), folder.open_files()})
    open_file(file, O_WRONLY | O_CREAT);
  // A dev machine's folder is in use from now on.
  if (start.role == wire::Role::kDev) apply_overlays(folder, start.overlays);
}

void furnish(const JobFolder& folder, const Order& order, const CancelCheck& keep_alive) {
  if (path_exists(folder.furnished())) return;
  if (!order.template_folder.empty()) copy_folder(RunFolder{order.template_folder}, folder, keep_alive);
  Words overlays = order.start.role == wire::Role::kDev ? Words() : order.start.overlays;
  const bool is_resumed = std::erase(overlays, wire::kRestored) > 0;
  apply_overlays(folder, overlays);
  for (const Words& stage : order.submit.after)
    lay_stage_over(folder, folder.neighbour(order.submit.series), stage, keep_alive);
  if (is_resumed) apply_overlays(folder, {wire::kRestored});
  write_file_atomically(folder.furnished(), "");
}

std::string take_up_again(const JobFolder& folder, int tries, bool may_still_run, const CancelCheck& keep_alive) {
  give_back_borrowed(folder);
  const Words open = words_in(folder.open_files());
  // First, since the move makes every file look changed.
  Listing written = written_so_far(folder);
  save_manifest(folder.restored(), written.entries);
  if (may_still_run) move_out_of_reach(folder, tries, keep_alive);
  if (RunStateFile(folder).read().role == wire::Role::kDev) return {};

  const Words patterns = words_in(folder.checkpoints());
  Manifest all = written.entries;
  set_apart(written, [&](const Entry& entry) { return !is_log(entry.path) && has(open, entry.path); });
  hold_back_unfinished(written, patterns);
  const Manifest unfinished = missing_from(whole_checkpoints(written.entries, patterns), all);
  const std::string place = fmt::format("unfinished-{}", tries);
  Tree work(folder.work());
  Words paths;
  for (auto entry = unfinished.rbegin(); entry != unfinished.rend(); ++entry) {
    if (!entry->is_folder()) work.move(paths.emplace_back(entry->path), place + "/" + entry->path);
    for (std::string above(parent_of(entry->path)); !above.empty(); above = parent_of(above))
      work.remove(above);  // if it is empty
  }
  if (paths.empty()) return {};
  all.push_back({place, Entry::Kind::kFolder});
  for (const Entry& entry : scan_tree(folder.work() / place, is_any)) all.push_back({place + "/" + entry.path});
  std::ranges::sort(all, {}, &Entry::path);
  save_manifest(folder.restored(), all);
  return fmt::format("These were half written when the job was stopped, so they are moved to {}/ among its results: {}",
                     place, some_of(paths));
}

void borrow_from(const std::vector<JobFolder>& nodes, const JobFolder& folder, const CancelCheck& keep_alive) {
  Tree work(folder.work());
  std::vector<std::pair<Entry, fs::path>> wanted;
  std::map<std::string, Entry> borrowed;
  for (const JobFolder& node : nodes) {
    Tree theirs(node.work());
    for (const Entry& listed : node.root == folder.root ? Manifest() : load_manifest_if_any(node.restored())) {
      const std::optional<Entry> entry = theirs.look_at(listed.path);
      if (!entry || listed.path.starts_with("unfinished-") || !work.obstacle_to(listed.path).empty() ||
          work.look_at(listed.path))
        continue;
      if (borrowed.emplace(entry->path, *entry).second) wanted.emplace_back(*entry, node.work() / entry->path);
    }
  }
  save_manifest(folder.borrowed(), each_of(borrowed, [](const auto& each) { return each.second; }));
  for (const auto& [entry, from] : wanted) {
    if (path_exists(from)) put(entry, from, folder.work() / entry.path, Way::kLinkIfPossible, keep_alive);
  }
}

void give_back_borrowed(const JobFolder& folder) {
  const Manifest borrowed = load_manifest_if_any(folder.borrowed());
  Tree work(folder.work());
  for (auto entry = borrowed.rbegin(); entry != borrowed.rend(); ++entry) {
    const std::optional<Entry> present = work.look_at(entry->path);
    if (present && (entry->is_folder() || looks_alike(*present, *entry))) work.remove(entry->path);
  }
  remove_tree(folder.borrowed());
}

Words changed_paths(const RunFolder& folder) { return each_of(written_so_far(folder).entries, &Entry::path); }

void leave_results(const JobFolder& folder, const JobFolder& series, const Manifest& results,
                   const CancelCheck& keep_alive) {
  const fs::path place = series.results_of(folder.run_id());
  const fs::path partial = place.native() + ".partial";
  remove_tree(partial);
  put_all(results, folder.work(), partial, Way::kLinkIfPossible, keep_alive);
  remove_tree(place);
  fs::rename(partial, place);
}

}  // namespace rrun::agent::slurm
