#include "sync/snapshot.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/runtime.hpp"
#include "base/system.hpp"

namespace rrun {
namespace {

constexpr const char* kManifestFile = "manifest";
constexpr const char* kPackFile = "pack";
constexpr const char* kBaseFolder = "base";

bool is_captured(const Entry& entry) { return entry.is_file() && entry.size <= Snapshot::kLargestCaptured; }

// Two writes within one tick of the file clock look alike, so an entry stands for its content only after that tick.
void wait_for_next_tick(const Entry& entry) {
  const Seconds tick = entry.changed_ns % 1'000'000'000 == 0 ? Seconds(2s) : 12ms;
  const Seconds age = now() - entry.changed_at();
  if (age >= -tick && age < tick) pause(tick - age);
}

// A write through a memory map changes no time while its page has yet to be written back. Such a file is given an inode
// that no other has, so that no copy of it is used again.
bool may_change_unnoticed(const Fd& file, const Entry& entry) {
  return now() < entry.changed_at() + 5min && has_a_writer(file);
}

Error keeps_changing(const fs::path& path) {
  return Error(fmt::format("{} keeps changing while it is read", printable(path.native())),
               "Stop what writes it, or leave it out with --exclude.");
}

fs::path large_copy(const fs::path& folder, const Entry& entry) { return folder / "large" / content_hash(entry.path); }

// False if that would take more than half of the free space.
bool copy_large_file(const fs::path& path, const Entry& entry, const fs::path& copy, const CancelCheck& cancel_check) {
  make_private_folder(copy.parent_path());
  const Fd original = open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const Fd duplicate = open_file(copy, O_WRONLY | O_CREAT | O_TRUNC);
  const Batcher::Reader read = read_unchanged(original.get(), entry);
  if (clone_file(original, duplicate) && read(0, 0)) return true;
  if (entry.size > fs::space(copy).available / 2) {
    fs::remove(copy);
    return false;
  }
  if (!copy_content(entry, read, original.get(), duplicate.get(), copy.native(), cancel_check))
    throw keeps_changing(path);
  return true;
}

// Such a file is sent sooner than it is read, and a copy from an older version would fill its holes.
bool is_mostly_holes(const Fd& file, const Entry& entry) {
  struct stat status {};
  return ::fstat(file.get(), &status) == 0 && static_cast<std::uint64_t>(status.st_blocks) * 512 < entry.size / 8;
}

// Several launches may take and replace the same earlier snapshot.
Fd lock_around(const fs::path& earlier) {
  make_private_folder(earlier.parent_path());
  return file_lock::open_locked(earlier.parent_path(), O_RDONLY | O_DIRECTORY, LOCK_EX);
}

// Empty unless it spares most of the copying. Without a base, a snapshot becomes the next one.
Manifest adopt_base(const fs::path& earlier, const fs::path& base, const Manifest& manifest) try {
  if (!path_exists(earlier)) return {};
  const Fd lock = lock_around(earlier);
  Snapshot::duplicate(earlier, base);
  Manifest held = load_with_inodes(base / kManifestFile);
  const auto spared = std::ranges::count_if(manifest, [&](const Entry& entry) { return is_same_file_in(held, entry); });
  if (2 * static_cast<std::size_t>(spared) > manifest.size()) return held;
  remove_tree(base);
  return {};
} catch (const std::exception&) {
  remove_tree(base);
  return {};
}

}  // namespace

std::string read_steadily(const fs::path& path, Entry& entry) {
  for (int attempt = 0; attempt < 20; ++attempt) {
    const Fd file = open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct stat status {};
    if (::fstat(file.get(), &status) != 0) throw_errno("read", path.native());
    entry = entry_from_status(entry.path, status);
    if (may_change_unnoticed(file, entry)) entry.inode.number = ~std::uint64_t{runtime->random()};
    if (attempt < 2) wait_for_next_tick(entry);  // a log that is written all the time never gets that old
    if (!is_captured(entry)) return {};
    auto bytes = read_unchanged(file.get(), entry)(0, entry.size);
    if (bytes && bytes->size() == entry.size) return std::move(*bytes);
  }
  throw keeps_changing(path);
}

void Snapshot::capture(const fs::path& source, Manifest manifest, const fs::path& folder,
                       const CancelCheck& cancel_check, const fs::path& earlier) {
  make_private_folder(folder);
  const Manifest base = adopt_base(earlier, folder / kBaseFolder, manifest);
  const Fd pack = open_file(folder / kPackFile, O_WRONLY | O_CREAT | O_TRUNC);
  std::string pending;
  for (Entry& entry : manifest) {
    if (!entry.is_file() || is_same_file_in(base, entry)) continue;
    if (cancel_check) cancel_check();
    pending += read_steadily(source / entry.path, entry);
    if (pending.size() < kMiB) continue;
    write_all(pack.get(), pending, folder.native());
    pending.clear();
  }
  write_all(pack.get(), pending, folder.native());
  save_with_inodes(folder / kManifestFile, manifest);
}

Words Snapshot::add_large_files(const fs::path& source, const fs::path& folder, const CancelCheck& cancel_check) {
  Words without_room;
  for (const Entry& entry : load_manifest(folder / kManifestFile)) {
    if (!entry.is_file() || is_captured(entry)) continue;
    if (!copy_large_file(source / entry.path, entry, large_copy(folder, entry), cancel_check))
      without_room.push_back(entry.path);
  }
  return without_room;
}

void Snapshot::duplicate(const fs::path& folder, const fs::path& copy) {
  std::error_code no_links_here;
  fs::copy(folder, copy, fs::copy_options::recursive | fs::copy_options::create_hard_links, no_links_here);
  if (no_links_here) fs::copy(folder, copy, fs::copy_options::recursive | fs::copy_options::skip_existing);
}

void Snapshot::withdraw(const fs::path& earlier) {
  const Fd lock = lock_around(earlier);
  ::unlink((earlier / kManifestFile).c_str());
  remove_tree(earlier);
}

std::uint64_t Snapshot::size_captured(const fs::path& folder) { return size_or_zero(folder / kPackFile); }

void Snapshot::flush(const fs::path& folder) {
  flush_file(open_file(folder / kPackFile, O_RDONLY).get(), folder.native());
}

void Snapshot::pass_on(const fs::path& folder, const fs::path& earlier) {
  if (!path_exists(folder) || path_exists(folder / kBaseFolder)) return;
  const Fd lock = lock_around(earlier);
  const fs::path staged = earlier.native() + ".new";
  remove_tree(staged);
  make_private_folder(staged);
  for (const std::string& name : Words{kManifestFile, std::string(kManifestFile) + kInodesEnding, kPackFile}) {
    if (path_exists(folder / name)) duplicate(folder / name, staged / name);
  }
  ::unlink((earlier / kManifestFile).c_str());
  remove_tree(earlier);
  fs::rename(staged, earlier);
}

Snapshot::Pack Snapshot::open_pack(const fs::path& folder, const Manifest& held_elsewhere) {
  Pack pack;
  pack.manifest = load_with_inodes(folder / kManifestFile);
  pack.file = open_file(folder / kPackFile, O_RDONLY);
  std::uint64_t offset = 0;
  for (const Entry& entry : pack.manifest) {
    const bool is_here = is_captured(entry) && !is_same_file_in(held_elsewhere, entry);
    pack.offsets.push_back(is_here ? std::optional(std::exchange(offset, offset + entry.size)) : std::nullopt);
  }
  return pack;
}

Snapshot::Snapshot(fs::path source, const fs::path& folder) : source_(std::move(source)), folder_(folder) {
  if (path_exists(folder / kBaseFolder)) base_ = open_pack(folder / kBaseFolder, {});
  own_ = open_pack(folder, base_.manifest);
}

Snapshot::Snapshot(fs::path source, Manifest manifest, Places places)
    : source_(std::move(source)), places_(std::move(places)) {
  own_.manifest = std::move(manifest);
}

// Empty for what has to be read from the source.
Batcher::Reader Snapshot::captured(std::size_t index) const {
  const Entry& entry = own_.manifest[index];
  if (!own_.file || !is_captured(entry)) return {};
  const Pack& pack = own_.offsets[index] ? own_ : base_;
  if (&pack == &base_) index = static_cast<std::size_t>(find_entry(base_.manifest, entry.path) - base_.manifest.data());
  return read_from(pack.file.get(), pack.offsets[index].value());
}

bool Snapshot::send_file(Batcher& batcher, std::size_t index, std::uint64_t offset, const Compare& compare) const {
  const Entry& entry = own_.manifest[index];
  Batcher::Reader read = captured(index);
  Fd file;
  if (!read && entry.is_file()) {
    if (!folder_.empty()) file = try_open_file(large_copy(folder_, entry), O_RDONLY);
    const bool is_copy = static_cast<bool>(file);
    const std::string& place = places_.contains(entry.path) ? places_.at(entry.path) : entry.path;
    if (!is_copy) file = try_open_file(source_ / place, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    read = is_copy ? read_from(file.get()) : read_unchanged(file.get(), entry);
  }
  for (Piece reused : compare && !is_mostly_holes(file, entry) ? compare(index, read) : std::vector<Piece>()) {
    if (reused.end() <= offset) continue;
    if (offset < reused.offset && !batcher.add_stretch(entry, offset, reused.offset, read, file.get())) return false;
    const std::uint64_t arrived = offset - std::min(offset, reused.offset);
    offset = reused.end();
    reused = {entry, reused.offset + arrived, 0, reused.skipped - arrived, reused.older_offset.value() + arrived};
    if (!batcher.add_skipped(reused, read)) return false;
    if (reused.is_last()) return true;
  }
  return batcher.add(entry, offset, read, file.get());
}

void Snapshot::send(Batcher& batcher, const Needs& needs, const Compare& compare) const {
  const Manifest& manifest = own_.manifest;
  for (std::size_t index = 0; index < manifest.size(); ++index) {
    if (!needs.wants(index)) continue;
    const Entry& entry = manifest[index];
    if (!send_file(batcher, index, std::min(needs.offset_of(index), entry.size),
                   needs.older.contains(index) ? compare : Compare())) {
      throw Error(fmt::format("{} changed after the launch, before it was sent", printable(entry.path)),
                  "Inputs, and files over 16 MiB, are not copied at launch. Leave it alone until the job "
                  "starts, and launch again.");
    }
  }
  // Writing into a read-only folder opened it up, so it gets its mode once more, innermost first.
  for (auto entry = manifest.rbegin(); entry != manifest.rend(); ++entry) {
    if (entry->is_folder() && (entry->mode & S_IRWXU) != S_IRWXU) batcher.add(*entry, 0, {});
  }
  batcher.flush();
}

std::string Snapshot::digest_of(std::size_t index) const {
  const Entry& entry = own_.manifest[index];
  const Batcher::Reader read = captured(index);
  return read ? content_hash(read(0, entry.size).value_or("")) : std::to_string(entry.modified_ns);
}

std::string Snapshot::fingerprint(const std::function<bool(const Entry&)>& counts) const {
  std::string hash;
  for (std::size_t index = 0; index < own_.manifest.size(); ++index) {
    const Entry& entry = own_.manifest[index];
    if (!counts(entry)) continue;

    hash = content_hash(fmt::format("{} {} {} {} {}/{}", hash, entry.mode, entry.size, digest_of(index), entry.path,
                                    entry.link_target));
  }
  return hash;
}

}  // namespace rrun
