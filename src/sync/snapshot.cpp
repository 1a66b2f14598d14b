#include "sync/snapshot.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/hash.hpp"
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
  for (std::uint64_t offset = 0; offset < entry.size; offset += kMiB) {
    if (cancel_check) cancel_check();
    const auto bytes = read(offset, kMiB);
    if (!bytes) throw keeps_changing(path);
    write_all(duplicate.get(), *bytes, copy.native());
  }
  return true;
}

// Empty unless it spares most of the copying. Without a base, a snapshot becomes the next one.
Manifest adopt_base(const fs::path& earlier, const fs::path& base, const Manifest& manifest) try {
  if (earlier.empty()) return {};
  Snapshot::duplicate(earlier, base);
  Manifest held = load_manifest(base / kManifestFile);
  const auto spared = std::ranges::count_if(manifest, [&](const Entry& entry) { return is_in(held, entry); });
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
    if (!entry.is_file() || is_in(base, entry)) continue;
    if (cancel_check) cancel_check();
    pending += read_steadily(source / entry.path, entry);
    if (pending.size() < kMiB) continue;
    write_all(pack.get(), pending, folder.native());
    pending.clear();
  }
  write_all(pack.get(), pending, folder.native());
  save_manifest(folder / kManifestFile, manifest);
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

void Snapshot::pass_on(const fs::path& folder, const fs::path& earlier) {
  if (!path_exists(folder) || path_exists(folder / kBaseFolder)) return;
  remove_tree(earlier);
  make_private_folder(earlier.parent_path());
  duplicate(folder, earlier);
}

Snapshot::Pack Snapshot::open_pack(const fs::path& folder, const Manifest& held_elsewhere) {
  Pack pack;
  pack.manifest = load_manifest(folder / kManifestFile);
  pack.file = open_file(folder / kPackFile, O_RDONLY);
  std::uint64_t offset = 0;
  for (const Entry& entry : pack.manifest) {
    const bool is_here = is_captured(entry) && !is_in(held_elsewhere, entry);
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

bool Snapshot::send_file(Batcher& batcher, std::size_t index, std::uint64_t offset) const {
  const Entry& entry = own_.manifest[index];
  if (const Batcher::Reader from_pack = captured(index); from_pack || !entry.is_file())
    return batcher.add(entry, offset, from_pack);
  if (const Fd copy = folder_.empty() ? Fd() : try_open_file(large_copy(folder_, entry), O_RDONLY))
    return batcher.add(entry, offset, read_from(copy.get()));
  const std::string& place = places_.contains(entry.path) ? places_.at(entry.path) : entry.path;
  const Fd file = try_open_file(source_ / place, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  return batcher.add(entry, offset, read_unchanged(file.get(), entry));
}

void Snapshot::send(Batcher& batcher, const Needs& needs) const {
  const Manifest& manifest = own_.manifest;
  for (std::size_t index = 0; index < manifest.size(); ++index) {
    if (!needs.wants(index)) continue;
    const Entry& entry = manifest[index];
    if (!send_file(batcher, index, std::min(needs.offset_of(index), entry.size))) {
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
