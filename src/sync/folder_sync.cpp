#include "sync/folder_sync.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/system.hpp"
#include "sync/batch.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

constexpr Seconds kRestAfterFailure = 1min;
constexpr std::size_t kFilesPerEdit = 1000;
constexpr int kMostPasses = 5;

std::uint64_t inode_of(int descriptor) {
  struct stat status {};
  ::fstat(descriptor, &status);
  return status.st_ino;
}

Tree open_existing(const fs::path& folder) {
  if (std::error_code unreadable; fs::is_directory(folder, unreadable)) return Tree(folder);
  throw Error(fmt::format("the dev machine's folder on this computer, {}, is not there", printable(folder.native())),
              "Move it back, or mount its drive. An empty folder in its place would get all of the machine's files.");
}

}  // namespace

class FolderSync::Pass {
 public:
  Pass(FolderSync& sync, MachineFolder& machine, Effort effort, SyncReport& report)
      : sync_(sync),
        machine_(machine),
        effort_(effort),
        report_(report),
        tree_(open_existing(sync.places_.folder)),
        saved_(SyncState::load(sync.places_.state)),
        state_(saved_) {}

  void run() {
    look();
    SyncPlan plan = plan_two_way({manifest_of(state_.here), manifest_of(state_.there)}, present_);
    // What git ignores may come here, but neither it nor its deletion ever leaves.
    std::erase_if(plan.send, [this](const Entry& entry) { return !selected_.contains(entry.path); });
    Words removed;
    for (const std::string& path : plan.gone_here) {
      const Entry* there = find_entry(present_.there, path);
      if (state_.sendable.contains(path)) {
        removed.push_back(path);
      } else if (there == nullptr) {
        forget(path);
      } else if (effort_ == Effort::kLast) {
        plan.fetch.push_back(*there);
      }
    }
    fetch(plan);
    save();
    send(removed, plan.send);
    save();
  }

 private:
  void look() {
    selected_ = files_by_path(sync_.select_());
    const Listing listing = machine_.list();
    FilesByPath there = files_by_path(listing.entries);
    for (const Entry& entry : listing.entries) {
      if (sync_.may_come_back_(entry.path)) continue;
      there.erase(entry.path);
      report_.kept_there = entry.path;
    }
    FilesByPath here = selected_;
    for (const FilesByPath* known : {&there, &state_.here}) {
      for (const auto& file : *known) {
        const auto ignored = here.contains(file.first) ? std::nullopt : tree_.look_at(file.first);
        if (ignored && !ignored->is_folder()) here[file.first] = *ignored;
      }
    }
    notice_other_folder(here);
    for (const auto& [path, entry] : there) {
      const auto known = state_.there.find(path);
      if (known != state_.there.end() && is_still(entry, known->second)) known->second = entry;
    }
    for (const std::string& path : listing.busy) {
      if (sync_.may_come_back_(path)) report_.busy_there.push_back(path);
      if (state_.there.contains(path)) there[path] = state_.there[path];  // as if it had not changed yet
    }
    for (const auto& file : here) note_if_sendable(file.first);
    present_ = {manifest_of(here), manifest_of(there)};
  }

  // An unmounted drive leaves another folder, and that must not pass for the deletion of every file.
  void notice_other_folder(const FilesByPath& here) {
    const std::uint64_t inode = inode_of(tree_.descriptor());
    if (inode != inode_of(try_open_file(tree_.root(), O_RDONLY).get())) {
      throw Error(fmt::format("{} was replaced while it was being read", printable(tree_.root().native())),
                  "Try again.");
    }
    const auto is_here = [&](const std::string& path) { return here.contains(path); };
    const bool was_emptied =
        selected_.empty() && state_.sendable.size() > 1 && std::ranges::none_of(state_.sendable, is_here);
    if (was_emptied || state_.folder.value_or(inode) != inode) {
      state_ = {};
      report_.began_anew = true;
    }
    state_.folder = inode;
  }

  void note_if_sendable(const std::string& path) {
    if (selected_.contains(path) && state_.here.contains(path)) {
      state_.sendable.insert(path);
    } else {
      state_.sendable.erase(path);
    }
  }

  void forget(const std::string& path) {
    state_.here.erase(path);
    state_.there.erase(path);
    state_.sendable.erase(path);
  }

  void save() {
    if (state_ != saved_) state_.save(sync_.places_.state);
    saved_ = state_;
  }

  void fail(const Entry& version, const std::string& why, std::map<std::string, std::string>& reported) {
    sync_.failures_[version.path] = {version, reported[version.path] = why};
  }

  // Or a large file that can never arrive would travel without end.
  bool has_just_failed(const Entry& version, std::map<std::string, std::string>& reported) {
    auto failure = sync_.failures_.extract(version.path);
    if (!failure || effort_ != Effort::kRoutine || failure.mapped().version != version ||
        now() > failure.mapped().at + kRestAfterFailure)
      return false;
    reported[version.path] = failure.mapped().why;
    sync_.failures_.insert(std::move(failure));
    return true;
  }

  [[nodiscard]] std::string staged(const Entry& entry) const {
    return sync_.places_.staging + "/" + content_hash(entry.path);
  }

  void fetch(const SyncPlan& plan) {
    Manifest incoming = plan.fetch + plan.conflicts;
    std::erase_if(incoming, [this](const Entry& entry) { return has_just_failed(entry, report_.not_fetched); });
    if (incoming.empty()) return;
    const std::set<std::string> arrived = download(incoming);
    for (const Entry& entry : incoming) {
      if (report_.not_fetched.contains(entry.path)) continue;
      if (entry.is_file() && !arrived.contains(entry.path)) {
        report_.busy_there.push_back(entry.path);
        report_.needs_another_pass = true;
        continue;
      }
      try {
        if (!entry.is_file()) tree_.make_link({.path = staged(entry), .link_target = entry.link_target});
        put(entry, is_in(plan.conflicts, entry));
      } catch (const std::exception& error) {
        fail(entry, error.what(), report_.not_fetched);
      }
    }
    remove_tree(tree_.root() / sync_.places_.staging);
    // At once, since the user may delete a new file before the next pass.
    if (std::ranges::all_of(incoming, [this](const Entry& entry) { return selected_.contains(entry.path); })) return;
    save();
    selected_ = files_by_path(sync_.select_());
    for (const Entry& entry : incoming) {
      if (selected_.contains(entry.path)) note_if_sendable(entry.path);
    }
  }

  // Returns the paths of those that are whole. One that is not has changed meanwhile, or has failed.
  std::set<std::string> download(Manifest incoming) {
    std::ranges::sort(incoming, {}, &Entry::size);  // so that a full disk turns away the largest
    std::error_code unknown;
    std::uint64_t room = fs::space(tree_.root(), unknown).available;
    std::vector<Wanted> wanted;
    for (const Entry& entry : incoming) {
      if (entry.size > room) {
        fail(entry, "the disk here has no room for its " + format_size(entry.size), report_.not_fetched);
      } else if (entry.is_file()) {
        wanted.push_back({entry});
        room -= entry.size;
      }
    }
    std::set<std::string> arrived;
    machine_.download(wanted, [&](const Batch& batch) {
      report_.downloaded_bytes += batch.bytes.size();
      for_each_piece(batch, [&](const Piece& piece, std::string_view bytes) {
        if (!report_.not_fetched.contains(piece.entry.path) && stage(piece, bytes) && piece.is_last())
          arrived.insert(piece.entry.path);
      });
    });
    return arrived;
  }

  bool stage(const Piece& piece, std::string_view bytes) try {
    const std::string name = tree_.root() / piece.entry.path;
    const Fd file = tree_.open_for_writing(staged(piece.entry), piece.offset);
    write_piece(file.get(), piece, bytes, name);
    if (!piece.is_last()) return true;
    apply_attributes(file.get(), piece.entry);
    flush_file(file.get(), name);
    return true;
  } catch (const Error& error) {
    tree_.remove(staged(piece.entry));
    fail(piece.entry, error.what(), report_.not_fetched);
    return false;
  }

  // The local version keeps its name, and goes to the machine in the next pass, as does the other under its new one.
  void put(const Entry& entry, bool is_conflict) {
    const std::string& path = entry.path;
    const std::optional<Entry> compared = tree_.look_at(path);
    const bool is_equal = compared && have_same_content(tree_, path, tree_, staged(entry));
    const std::optional<Entry> local = tree_.look_at(path);
    const bool is_taken = local && (is_conflict || !is_in(present_.here, *local) || tree_.is_open_for_writing(path));
    if (const std::string obstacle = tree_.obstacle_to(path); !obstacle.empty()) {
      const std::string name =
          conflict_name(obstacle, content_hash(obstacle).substr(0, 4)) + path.substr(obstacle.size());
      const bool is_free = tree_.obstacle_to(name).empty() && !tree_.look_at(name);
      keep_as_copy(entry, is_free ? name : unused_conflict_name(tree_, obstacle) + path.substr(obstacle.size()));
    } else if (is_equal && (is_taken || compared->mode == entry.mode)) {
      state_.here[path] = *compared;
    } else if (is_taken) {
      keep_as_copy(entry, unused_conflict_name(tree_, path));
    } else {
      state_.here[path] = tree_.take(tree_, staged(entry), path);
    }
    state_.there[path] = entry;
    report_.fetched.push_back(entry);
  }

  void keep_as_copy(const Entry& entry, const std::string& name) {
    tree_.move(staged(entry), name);
    forget(entry.path);
    report_.conflict_copies.push_back(name);
    report_.needs_another_pass = true;
  }

  void send(const Words& removed, Manifest files) {
    for (std::size_t done = 0; done < removed.size(); done += kFilesPerEdit) {
      const auto part = std::span(removed).subspan(done, std::min(kFilesPerEdit, removed.size() - done));
      change_machine({part.begin(), part.end()}, {});
    }
    std::erase_if(files, [this](const Entry& entry) { return has_just_failed(entry, report_.not_sent); });
    // Large files go in an edit of their own, so that code does not wait for data.
    const auto large = std::stable_partition(
        files.begin(), files.end(), [](const Entry& entry) { return entry.size <= Snapshot::kLargestCaptured; });
    for (auto first = files.begin(); first != files.end();) {
      const auto last = first + std::min<std::ptrdiff_t>(kFilesPerEdit, (first < large ? large : files.end()) - first);
      change_machine({}, {std::exchange(first, last), last});
    }
  }

  void change_machine(Words removed, const Manifest& files) {
    Edit edit{std::move(removed)};
    const Needs needs = machine_.offer(files);
    Batcher batcher([this](Batch batch) { machine_.upload(std::move(batch)); });
    for (std::size_t index = 0; index < files.size(); ++index) {
      Entry entry = files[index];
      if (!needs.wants(index) || upload(batcher, entry, needs.offset_of(index))) edit.sent.push_back(entry);
    }
    batcher.flush();
    FilesByPath expected;
    const auto expect = [&](const std::string& path) {
      if (state_.there.contains(path)) expected[path] = state_.there[path];
    };
    std::ranges::for_each(edit.removed, expect);
    for (const Entry& entry : edit.sent) expect(entry.path);
    edit.expected = manifest_of(expected);
    take_note(edit, machine_.apply(edit));
  }

  // Brings `entry` up to date, since a file that is written all the time has changed again by now.
  bool upload(Batcher& batcher, Entry& entry, std::uint64_t offset) {
    if (!entry.is_file()) return batcher.add(entry, 0, {});
    const Entry offered = entry;
    const fs::path path = tree_.root() / entry.path;
    std::string bytes;
    try {
      bytes = read_steadily(path, entry);
    } catch (const Error& error) {
      const bool is_unreadable = tree_.look_at(entry.path) == offered;
      if (is_unreadable) fail(offered, error.what(), report_.not_sent);
      if (!is_unreadable) report_.busy_here.push_back(entry.path);
      return false;
    }
    const Fd file = try_open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    const auto from_memory = [&bytes](std::uint64_t start, std::uint64_t length) {
      return bytes.substr(start, length);
    };
    const bool is_sent = entry.is_file() && batcher.add(entry, entry == offered ? offset : 0,
                                                        entry.size == bytes.size() ? Batcher::Reader(from_memory)
                                                                                   : read_unchanged(file.get(), entry));
    if (!is_sent) report_.busy_here.push_back(entry.path);
    return is_sent;
  }

  void take_note(const Edit& edit, const Edited& edited) {
    for (const std::string& path : edit.removed) {
      if (edited.refused.contains(path)) {
        report_.busy_there.push_back(path);
        report_.needs_another_pass = true;
      } else {
        forget(path);
      }
    }
    for (const Entry& entry : edit.sent) {
      if (const Entry* placed = find_entry(edited.placed, entry.path)) {
        state_.here[entry.path] = entry;
        state_.there[entry.path] = *placed;
        state_.sendable.insert(entry.path);
      } else {
        fail(entry, edited.refused.at(entry.path), report_.not_sent);
      }
    }
    append(report_.conflict_copies, edited.set_aside);
    report_.needs_another_pass = report_.needs_another_pass || !edited.set_aside.empty();
  }

  FolderSync& sync_;
  MachineFolder& machine_;
  Effort effort_;
  SyncReport& report_;
  Tree tree_;
  SyncState saved_;
  SyncState state_;
  FilesByPath selected_;
  Sides present_;
};

SyncReport FolderSync::run(MachineFolder& machine, Effort effort) {
  SyncReport report;
  for (int pass = 1;; ++pass) {
    Pass(*this, machine, effort, report).run();
    if (!report.needs_another_pass || effort == Effort::kRoutine || pass == kMostPasses) return report;
    report = {.fetched = report.fetched,
              .downloaded_bytes = report.downloaded_bytes,
              .conflict_copies = report.conflict_copies,
              .began_anew = report.began_anew};
  }
}

bool FolderSync::lacks_ignored_files() const {
  const SyncState state = SyncState::load(places_.state);
  return state.folder && std::ranges::any_of(state.here, [&](const auto& file) {
           return !state.sendable.contains(file.first) && !path_exists(places_.folder / file.first);
         });
}

}  // namespace rrun
