#include "sync/results_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/tuning.hpp"
#include "sync/manifest_file.hpp"
#include "sync/unpacker.hpp"

namespace rrun {
namespace {

constexpr std::int64_t kCoarsestClockNs = 2'000'000'000;  // FAT keeps times to two seconds

Entry with_path(Entry entry, std::string path) {
  entry.path = std::move(path);
  return entry;
}

}  // namespace

ResultsFolder::ResultsFolder(const fs::path& root, fs::path receipt, const std::string& run_id, Instant launched_at)
    : tree_(root), receipt_(std::move(receipt)), suffix_(".rrun-" + run_id), launched_at_(launched_at) {
  if (!path_exists(receipt_)) return;
  for (const Entry& local : load_manifest(receipt_)) {
    const std::string remote_path = replace_all(local.path, suffix_, "");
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
         std::abs(local->modified_ns - known->second.modified_ns) <= kCoarsestClockNs;
}

bool ResultsFolder::is_here(const Entry& entry) {
  const auto place = placed_at_.find(entry.path);
  if (place == placed_at_.end() || !is_untouched(place->second)) return false;
  Entry& received = received_.at(place->second);
  if (received.changed_ns == 0 && looks_alike(received, entry)) received = entry;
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
    write_all(file.get(), bytes, (tree_.root() / piece.entry.path).native());
    if (bytes.size() == Batcher::kBatchBytes) begin_writeback(file.get());
  });
}

// The machine is deleted next, so a power cut here must not take the only copy with it.
void ResultsFolder::flush_staged(const Manifest& entries) {
  constexpr std::size_t kMostSingleFlushes = 64;
  if (entries.size() > kMostSingleFlushes) return flush_file_system(tree_.descriptor());
  for (const Entry& entry : entries) {
    const Fd file = entry.is_file() ? try_open_file(tree_.root() / staged_path(entry), O_RDONLY) : Fd();
    if (file && ::fsync(file.get()) != 0) throw_errno("write", (tree_.root() / entry.path).native());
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
  return is_this_version || Instant(std::chrono::nanoseconds(local->changed_ns)) < launched_at_;
}

void ResultsFolder::put(const Entry& remote, const Entry& placed) {
  if (remote.is_file()) {
    apply_attributes(tree_.open_for_writing(staged_path(remote), remote.size).get(), remote);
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
}

ResultsFolder::Published ResultsFolder::publish(const Manifest& entries) {
  flush_staged(entries);
  Published published;
  for (const Entry& entry : entries) {
    if (is_here(entry)) continue;
    if (entry.is_file() && !is_staged(entry)) {
      published.missing.push_back(entry.path);
      continue;
    }
    const auto parent = placed_at_.find(std::string(parent_of(entry.path)));
    Entry placed =
        parent == placed_at_.end() ? entry : with_path(entry, fs::path(parent->second) / name_of(entry.path));
    if (!may_replace(placed)) published.diverted.push_back(placed.path += suffix_);
    put(entry, placed);
    placed_at_[entry.path] = placed.path;
  }
  for (auto item = received_.rbegin(); item != received_.rend(); ++item) {
    if (item->second.is_folder()) tree_.set_folder_mode(with_path(item->second, item->first));
  }
  remove_tree(tree_.root() / suffix_);
  save_receipt();
  return published;
}

Manifest ResultsFolder::received() const {
  Manifest entries;
  for (const auto& item : received_) entries.push_back(item.second);
  return entries;
}

Words ResultsFolder::absent(const Manifest& entries) {
  Words paths;
  for (const Entry& entry : entries) {
    if (entry.is_file() && !is_here(entry) && !is_staged(entry)) paths.push_back(entry.path);
  }
  return paths;
}

Manifest ResultsFolder::intact() {
  Manifest entries;
  for (const auto& [path, entry] : received_) {
    if (path == entry.path && is_untouched(path)) entries.push_back(tree_.look_at(path).value());
  }
  return entries;
}

void ResultsFolder::expect_back() {
  for (auto& item : received_) item.second.changed_ns = 0;
  save_receipt();
}

void ResultsFolder::remove(const Manifest& entries) {
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const std::string path = placed_at_[entry->path];
    if (is_untouched(path)) tree_.remove(path);
    if (!entry->is_folder() || !is_untouched(path)) received_.erase(path);
  }
  save_receipt();
}

void ResultsFolder::save_receipt() const {
  Manifest receipt;
  for (const auto& [path, entry] : received_) receipt.push_back(with_path(entry, path));
  save_manifest(receipt_, receipt);
}

}  // namespace rrun
