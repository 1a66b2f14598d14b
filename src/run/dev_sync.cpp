#include "run/dev_sync.hpp"

#include <fcntl.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "run/source.hpp"
#include "run/staging.hpp"
#include "sync/manifest_file.hpp"
#include "sync/two_way.hpp"
#include "sync/unpacker.hpp"

namespace rrun {
namespace {

using Files = std::map<std::string, Entry>;

Manifest listed(const Files& files) {
  Manifest manifest;
  for (const auto& file : files) manifest.push_back(file.second);
  return manifest;
}

Files by_path(const Manifest& manifest) {
  Files files;
  for (const Entry& entry : manifest) {
    if (!entry.is_folder()) files.emplace_hint(files.end(), entry.path, entry);
  }
  return files;
}

// git's own files name programs that git runs, so the machine may never write those.
bool may_come_back(const std::string& path) {
  const std::string names = "/" + to_lower(path) + "/";
  return is_safe_path(path) && !contains_any(names, {"/.git/", "/.rrun-"}) &&
         !names.starts_with(fmt::format("/{}/", kDefaultResultsFolder));
}

class Pass {
 public:
  Pass(AgentLink& link, const RunRecord& run, const Home& home)
      : link_(link),
        state_(home.run(run.id).sync_state()),
        staging_(".rrun-" + run.id),
        selected_(by_path(select_files(run.job, home, {}, {}).manifest)),
        tree_(run.job.source) {
    agreed_.here = load_manifest(state_ / "here");
    agreed_.there = load_manifest(state_ / "there");
    here_ = by_path(agreed_.here);
    there_ = by_path(agreed_.there);
  }

  Copied run() {
    look();
    SyncPlan plan = plan_two_way(agreed_, present_);
    // What git ignores may come here, but never leaves. A folder that is suddenly empty may only be unmounted.
    std::erase_if(plan.send, [this](const Entry& entry) { return !selected_.contains(entry.path); });
    if (selected_.empty() && plan.remove_there.size() > 1) plan.remove_there.clear();
    fetch(plan);
    save();
    send(plan);
    save();
    return std::move(copied_);
  }

 private:
  void look() {
    Listing listing;
    ask_for_listing(link_, {.with_unchanged = true}, listing);
    Files there = by_path(listing.entries);
    for (const std::string& path : listing.busy) {  // as if it had not changed yet
      if (there_.contains(path)) there[path] = there_[path];
    }
    std::erase_if(there, [](const auto& file) { return !may_come_back(file.first); });
    Files here = selected_;
    for (const auto& file : there) {
      const auto ignored = here.contains(file.first) ? std::nullopt : tree_.look_at(file.first);
      if (ignored && !ignored->is_folder()) here[file.first] = *ignored;
    }
    copied_.listing.busy = listing.busy;
    present_.here = listed(here);
    present_.there = listed(there);
  }

  [[nodiscard]] std::string staged(const Entry& entry) const { return staging_ + "/" + content_hash(entry.path); }

  void fetch(const SyncPlan& plan) {
    std::vector<Wanted> wanted;
    for (const Manifest* entries : {&plan.fetch, &plan.conflicts}) {
      for (const Entry& entry : *entries) {
        if (entry.is_file()) wanted.push_back({entry});
        if (!entry.is_file()) tree_.make_link({.path = staged(entry), .link_target = entry.link_target});
      }
    }
    std::set<std::string> arrived;
    download(link_, wanted, [&](const Batch& batch) {
      copied_.downloaded_bytes += batch.bytes.size();
      for_each_piece(batch, [&](const Piece& piece, std::string_view bytes) {
        const Fd file = tree_.open_for_writing(staged(piece.entry), piece.offset);
        write_all(file.get(), bytes, (tree_.root() / piece.entry.path).native());
        if (!piece.is_last()) return;
        apply_attributes(file.get(), piece.entry);
        ::fsync(file.get());
        arrived.insert(piece.entry.path);
      });
    });
    for (const Manifest* entries : {&plan.fetch, &plan.conflicts}) {
      for (const Entry& entry : *entries) {
        const bool is_whole = !entry.is_file() || arrived.contains(entry.path);
        if (!is_whole || !try_to_put(entry, entries == &plan.conflicts)) copied_.missing.push_back(entry.path);
      }
    }
    if (!plan.fetch.empty() || !plan.conflicts.empty()) remove_tree(tree_.root() / staging_);
  }

  bool has_same_content(const Entry& local, const Entry& remote) {
    if (local.kind != remote.kind || local.size != remote.size || local.link_target != remote.link_target) return false;
    const auto hash = [&](const std::string& path) {
      return content_hash_of_prefix(open_file(tree_.root() / path, O_RDONLY).get(), local.size);
    };
    return !local.is_file() || hash(local.path) == hash(staged(remote));
  }

  // One path that cannot be written here must not hold up all others.
  bool try_to_put(const Entry& entry, bool is_conflict) try {
    put(entry, is_conflict);
    return true;
  } catch (const Error&) {
    return false;
  }

  // The file or link here that has the name of a folder on the way to `path`. Empty if there is none.
  std::string obstacle_to(const std::string& path) {
    for (std::string_view folder = parent_of(path); !folder.empty(); folder = parent_of(folder)) {
      if (const auto local = tree_.look_at(std::string(folder)); local && !local->is_folder()) return local->path;
    }
    return {};
  }

  // The local version keeps its name, and goes to the machine in the next pass, as does the other under its new one.
  void put(const Entry& entry, bool is_conflict) {
    const std::optional<Entry> local = tree_.look_at(entry.path);
    const bool has_just_changed = local && !is_in(present_.here, *local);
    const bool is_equal = local && has_same_content(*local, entry);
    if (const std::string obstacle = obstacle_to(entry.path); !obstacle.empty()) {
      const std::string name =
          conflict_name(obstacle, content_hash(obstacle).substr(0, 4)) + entry.path.substr(obstacle.size());
      tree_.move(staged(entry), name);
      copied_.diverted.push_back(name);
    } else if (local && !is_equal && (is_conflict || has_just_changed || local->is_folder())) {
      const std::string name = conflict_name(entry.path, random_id(4));
      tree_.move(staged(entry), name);
      copied_.diverted.push_back(name);
      copied_.missing.push_back(entry.path);
    } else {
      if (!is_equal) tree_.move(staged(entry), entry.path);
      here_[entry.path] = is_equal ? *local : tree_.look_at(entry.path).value_or(entry);
    }
    there_[entry.path] = entry;
    copied_.listing.entries.push_back(entry);
    has_changed_ = true;
  }

  void send(const SyncPlan& plan) {
    if (plan.send.empty() && plan.remove_there.empty()) return;
    constexpr std::size_t kMost = wire::kEntriesPerMessage;
    const Manifest files(plan.send.begin(),
                         plan.send.begin() + static_cast<std::ptrdiff_t>(std::min(plan.send.size(), 10 * kMost)));
    wire::Edit edit{plan.remove_there};
    edit.removed.resize(std::min(edit.removed.size(), kMost));
    std::set<std::string> paths(edit.removed.begin(), edit.removed.end());
    for (const Entry& entry : files) paths.insert(entry.path);
    for (const std::string& path : paths) {  // one that arrived during --setup is not listed, as it passes for its work
      const Entry* listed_there = find_entry(present_.there, path);
      if (listed_there != nullptr || there_.contains(path))
        edit.expected.push_back(listed_there != nullptr ? *listed_there : there_.at(path));
    }
    try {
      upload_tree(link_, {wire::Offer::Place::kOverlay, wire::kEdits}, Snapshot::of_live(tree_.root(), files), {});
    } catch (const SourceChanged& change) {
      throw wire::LinkLost(change.what());  // it is being saved, and the next pass takes it
    }
    for (const std::string& path : link_.ask<wire::Edited>(edit).refused) paths.erase(path);
    for (const std::string& path : paths) {
      const Entry* sent = find_entry(files, path);
      if (sent != nullptr) here_[path] = there_[path] = *sent;
      if (sent == nullptr) here_.erase(path);
      if (sent == nullptr) there_.erase(path);
    }
    has_changed_ = true;
  }

  void save() {
    if (!std::exchange(has_changed_, false)) return;
    save_manifest(state_ / "here", listed(here_));
    save_manifest(state_ / "there", listed(there_));
  }

  AgentLink& link_;

  fs::path state_;
  std::string staging_;
  Files selected_;
  Tree tree_;
  Sides agreed_;
  Sides present_;
  Files here_;  // the agreement, as this pass moves it on
  Files there_;
  bool has_changed_ = false;
  Copied copied_;
};

}  // namespace

void begin_dev_sync(const RunFiles& files, Manifest uploaded) {
  std::erase_if(uploaded, [](const Entry& entry) { return entry.is_folder(); });
  make_private_folder(files.sync_state());
  for (const char* side : {"here", "there"}) save_manifest(files.sync_state() / side, uploaded);
}

Copied sync_dev_folder(AgentLink& link, const RunRecord& run, const Home& home) {
  // A computer that has found the machine by its tags has no source folder.
  if (run.job.source.empty()) return copy_results(link, run, home.run(run.id), [](std::uint64_t, std::uint64_t) {});
  return Pass(link, run, home).run();
}

}  // namespace rrun
