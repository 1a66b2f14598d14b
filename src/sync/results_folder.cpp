#include "sync/results_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/system.hpp"
#include "sync/manifest.hpp"

namespace rrun {
namespace {

// What a receipt has in place of the ctime on the machine.
constexpr std::int64_t kExpectedBack = 0;
constexpr std::int64_t kLeftBehind = -1;

// Whether `kept` is what a file system has made of the time `given`. The coarsest, FAT, keeps it to two seconds.
bool is_rounding_of(std::int64_t kept, std::int64_t given) {
  std::int64_t step = 1;
  while (step < 1'000'000'000 && kept % (10 * step) == 0) step *= 10;
  return std::abs(kept - given) < 2 * step;
}

// Any file system takes it, and tells it from all others.
std::string stand_in_for(std::string_view name) {
  constexpr std::size_t kMostKept = 100;
  return fmt::format("{}.{}", made_plain(std::string(name.substr(0, kMostKept)), '_'),
                     content_hash(name).substr(0, 12));
}

Entry with_path(Entry entry, std::string path) {
  entry.path = std::move(path);
  return entry;
}

}  // namespace

fs::path aside_folder(const fs::path& results, const std::string& run_id) { return results / ".rrun-aside" / run_id; }

fs::path make_aside_folder(const fs::path& results, const std::string& run_id) {
  fs::path folder = Tree(aside_folder(results, run_id)).root();
  if (const fs::path rules = folder.parent_path() / ".gitignore"; !path_exists(rules))
    write_file_atomically(rules, "*\n");
  return folder;
}

ResultsFolder::ResultsFolder(const fs::path& root, fs::path receipt, const std::string& run_id, Instant launched_at)
    : tree_(root),
      receipt_(std::move(receipt)),
      run_id_(run_id),
      suffix_(".rrun-" + run_id),
      launched_at_(launched_at) {
  if (!path_exists(receipt_)) return;
  for (const Entry& entry : load_manifest_if_any(inherited_list())) inherited_.insert(entry.path);
  const Manifest renamed = load_manifest_if_any(renamed_list());
  for (const Entry& local : load_manifest(receipt_)) {
    const Entry* stand_in = find_entry(renamed, local.path);
    const std::string remote_path = stand_in ? stand_in->link_target : replace_all(local.path, suffix_, "");
    received_[local.path] = with_path(local, remote_path);
    placed_at_[remote_path] = local.path;
  }
}

// Named after the file's version, so that a transfer resumes only into the same one.
std::string ResultsFolder::staged_path(const Entry& entry) const {
  return fmt::format(
      "{}/{}", suffix_,
      content_hash(fmt::format("{} {} {} {}", entry.size, entry.modified_ns, entry.changed_ns, entry.path)));
}

bool ResultsFolder::is_untouched(const std::string& path) {
  const auto known = received_.find(path);
  const auto local = known == received_.end() ? std::nullopt : tree_.look_at(path);
  return local && local->kind == known->second.kind && local->size == known->second.size &&
         local->link_target == known->second.link_target &&
         is_rounding_of(local->modified_ns, known->second.modified_ns);
}

bool ResultsFolder::is_here(const Entry& entry) {
  const auto place = placed_at_.find(entry.path);
  if (place == placed_at_.end() || !is_untouched(place->second)) return false;
  Entry& received = received_.at(place->second);
  if (received.changed_ns == kExpectedBack && looks_alike(received, entry)) received = entry;
  return received == entry;
}

bool ResultsFolder::is_staged(const Entry& entry) {
  const auto staged = tree_.look_at(staged_path(entry));
  return staged && staged->size == entry.size;
}

std::vector<Wanted> ResultsFolder::wanted(const Manifest& entries) {
  std::vector<Wanted> files;
  for (const Entry& entry : entries) {
    if (!entry.is_file() || is_here(entry)) continue;
    const Fd partial = try_open_file(tree_.root() / staged_path(entry), O_RDONLY | O_NOFOLLOW);
    const std::uint64_t offset = partial ? std::min(size_of(partial.get()), entry.size) : 0;
    files.push_back({entry, offset, offset > 0 ? content_hash_of_prefix(partial.get(), offset) : ""});
  }
  return files;
}

void ResultsFolder::stage(const Batch& batch) {
  for_each_piece(batch, [this](const Piece& piece, std::string_view bytes) {
    const Fd file = tree_.open_for_writing(staged_path(piece.entry), piece.offset);
    write_piece(file.get(), piece, bytes, (tree_.root() / piece.entry.path).native());
    if (bytes.size() == Batcher::kBatchBytes) begin_writeback(file.get());
  });
}

void ResultsFolder::stage_copy(const Entry& entry, const fs::path& file, bool may_be_one) {
  tree_.make_folder(suffix_);
  tree_.remove(staged_path(entry));
  std::error_code no_link;
  if (may_be_one) fs::create_hard_link(file, tree_.root() / staged_path(entry), no_link);
  if (may_be_one && !no_link) return;
  const Fd original = open_file(file, O_RDONLY);
  const Fd copy = tree_.open_for_writing(staged_path(entry), 0);
  Entry present = entry;
  present.size = size_of(original.get());
  copy_content(present, read_from(original.get()), original.get(), copy.get(), (tree_.root() / entry.path).native());
}

// The machine is deleted next, so a power cut here must not take the only copy with it.
void ResultsFolder::flush_staged(const Manifest& entries) {
  constexpr std::size_t kMostSingleFlushes = 64;
  if (entries.size() > kMostSingleFlushes) return flush_file_system(tree_.descriptor());
  for (const Entry& entry : entries) {
    const Fd file = entry.is_file() ? try_open_file(tree_.root() / staged_path(entry), O_RDONLY) : Fd();
    if (file) flush_file(file.get(), (tree_.root() / entry.path).native());
  }
}

bool ResultsFolder::may_replace(const Entry& entry) {
  const auto local = tree_.look_at(entry.path);
  if (!local || (local->is_folder() && entry.is_folder())) return true;
  if (local->is_folder()) return false;
  if (is_untouched(entry.path)) return true;
  if (local->kind != entry.kind) return false;
  if (!local->is_file()) return local->link_target == entry.link_target;
  // After a crash, a file that was put here may be missing from the receipt.
  const bool is_this_version = local->size == entry.size && local->modified_ns == entry.modified_ns;
  return is_this_version || local->changed_at() < launched_at_;
}

// Whether `path` leads to something of another name, as where case or accents do not count.
bool ResultsFolder::is_another_spelling(const std::string& path) {
  if (!tree_.look_at(path) || is_untouched(path)) return false;
  const fs::path file = tree_.root() / path;
  const auto [names, is_new] = spellings_.try_emplace(file.parent_path());
  for (const fs::path& item : is_new ? items_in(file.parent_path()) : std::vector<fs::path>())
    names->second.insert(item);
  return !names->second.contains(file);
}

// It is safe to replace what the job itself has replaced, and what its successor equals.
void ResultsFolder::make_way(const std::string& path, const Entry& successor) {
  const auto local = tree_.look_at(path);
  if (!local || local->is_folder()) return;
  const bool was_received = is_untouched(path);
  if (was_received && !inherited_.contains(path) && received_.at(path).changed_ns != kLeftBehind) return;
  const bool is_equal =
      local->kind == successor.kind && (local->is_file() ? have_same_content(tree_, path, tree_, staged_path(successor))
                                                         : local->link_target == successor.link_target);
  if (!is_equal) return set_aside(path);
  if (!was_received) inherited_.insert(path);
}

void ResultsFolder::set_aside(const std::string& path) {
  inherited_.erase(path);
  Tree aside(make_aside_folder(tree_.root(), run_id_));
  std::string name = fmt::format("{}/{}", kReplacedFolder, path);
  for (int number = 2; aside.look_at(name); ++number) name = fmt::format("{}/{}.{}", kReplacedFolder, path, number);
  aside.take(tree_, path, name);
}

void ResultsFolder::put(const Entry& remote, const Entry& placed) {
  make_way(placed.path, remote);
  if (remote.is_file()) {
    tree_.move(staged_path(remote), placed.path);
  } else if (remote.is_folder()) {
    const auto local = tree_.look_at(placed.path);
    if (local && local->is_folder() && !received_.contains(placed.path)) return;  // the user's own folder stays theirs
    if (local && !local->is_folder()) tree_.remove(placed.path);
    tree_.make_folder(placed.path);
  } else {
    tree_.make_link(placed);
  }
  received_[placed.path] = remote;
  placed_at_[remote.path] = placed.path;
}

void ResultsFolder::place(const Entry& entry, Published& published) {
  if (entry.is_file() && !looks_alike(tree_.look_at(staged_path(entry)).value(), entry))
    apply_attributes(tree_.open_for_writing(staged_path(entry), entry.size).get(), entry);
  const auto parent = placed_at_.find(std::string(parent_of(entry.path)));
  Entry placed = parent == placed_at_.end() ? entry : with_path(entry, fs::path(parent->second) / name_of(entry.path));
  const bool is_diverted = !is_another_spelling(placed.path) && !may_replace(placed);
  if (is_diverted) placed.path += suffix_;
  try {
    if (is_another_spelling(placed.path)) throw NameRefused("it is taken");
    put(entry, placed);
    if (is_diverted) published.diverted.push_back(placed.path);
  } catch (const NameRefused&) {
    placed.path = fs::path(parent_of(placed.path)) / (stand_in_for(name_of(entry.path)) + suffix_);
    put(entry, placed);
    published.renamed.push_back(placed.path);
  }
}

ResultsFolder::Published ResultsFolder::publish(const Manifest& entries) {
  flush_staged(entries);
  Published published;
  for (const Entry& entry : entries) {
    if (is_here(entry)) continue;
    entry.is_file() && !is_staged(entry) ? published.missing.push_back(entry.path) : place(entry, published);
  }
  for (auto item = received_.rbegin(); item != received_.rend(); ++item) {
    if (item->second.is_folder()) tree_.set_folder_mode(with_path(item->second, item->first));
  }
  remove_tree(tree_.root() / suffix_);
  save_receipt();
  return published;
}

Manifest ResultsFolder::received() const { return each_of(received_, &decltype(received_)::value_type::second); }

std::optional<fs::path> ResultsFolder::place_of_untouched(const std::string& path) {
  const std::string& place = placed_at_.at(path);
  return is_untouched(place) ? std::optional(tree_.root() / place) : std::nullopt;
}

Words ResultsFolder::absent(const Manifest& entries) {
  const auto is_absent = [this](const Entry& entry) { return entry.is_file() && !is_here(entry) && !is_staged(entry); };
  return each_of(those_of(entries, is_absent), &Entry::path);
}

ResultsFolder::Held ResultsFolder::held() {
  Held held;
  for (const auto& [path, entry] : received_) {
    if (placed_at_[entry.path] != path) continue;  // a later version had to go beside it
    const auto local = tree_.look_at(path);
    if (!local || local->kind != entry.kind) {
      held.gone.push_back(entry.path);
      continue;
    }
    held.entries.push_back(with_path(*local, entry.path));
    if (path != entry.path) held.places[entry.path] = path;
    if (!is_untouched(path)) held.edited.push_back(entry.path);
    if (entry.changed_ns == kLeftBehind) held.left_behind.insert(entry.path);
  }
  std::ranges::sort(held.entries, {}, &Entry::path);
  return held;
}

void ResultsFolder::expect_back(const Manifest& sent) {
  for (auto& [path, entry] : received_)
    entry.changed_ns = find_entry(sent, entry.path) != nullptr ? kExpectedBack : kLeftBehind;
  save_receipt();
}

void ResultsFolder::remove(const Manifest& entries) {
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->changed_ns == kLeftBehind) continue;
    const std::string path = placed_at_[entry->path];
    if (is_untouched(path) && !inherited_.contains(path)) tree_.remove(path);
    if (!entry->is_folder() || !is_untouched(path)) received_.erase(path);
  }
  save_receipt();
}

void ResultsFolder::withdraw() {
  for (auto item = received_.rbegin(); item != received_.rend(); ++item) {
    const auto& [path, entry] = *item;
    if (!is_untouched(path) || inherited_.contains(path)) continue;
    entry.is_folder() ? tree_.remove(path) : set_aside(path);
  }
}

void ResultsFolder::save_receipt() const {
  const Manifest inherited = each_of(inherited_, [](const std::string& path) { return Entry{path}; });
  if (!inherited.empty() || path_exists(inherited_list())) save_manifest(inherited_list(), inherited);
  Manifest receipt;
  Manifest renamed;  // each with its path on the machine for a target
  for (const auto& [path, entry] : received_) {
    receipt.push_back(with_path(entry, path));
    if (replace_all(path, suffix_, "") != entry.path) renamed.push_back({.path = path, .link_target = entry.path});
  }
  if (!renamed.empty()) save_manifest(renamed_list(), renamed);
  save_manifest(receipt_, receipt);
}

}  // namespace rrun
