#include "sync/snapshot.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "sync/manifest_file.hpp"

namespace rrun {
namespace {

constexpr const char* kManifestFile = "manifest";
constexpr const char* kPackFile = "pack";  // the captured files, one after another in the manifest's order

bool is_captured(const Entry& entry) { return entry.is_file() && entry.size <= Snapshot::kLargestCaptured; }

// Brings `entry` up to date, and returns the file's content if it is to be captured.
std::string read_steadily(const fs::path& path, Entry& entry) {
  for (int attempt = 0; attempt < 20; ++attempt) {
    const Fd file = open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct stat status {};
    if (::fstat(file.get(), &status) != 0) throw_errno("read", path.native());
    entry = entry_from_status(entry.path, status);
    if (!is_captured(entry)) return {};
    auto bytes = read_unchanged(file.get(), entry)(0, entry.size);
    if (bytes && bytes->size() == entry.size) return std::move(*bytes);
  }
  throw Error(fmt::format("{} keeps changing while it is read", printable(path.native())),
              "Stop what writes it, or leave it out with --exclude.");
}

}  // namespace

void Snapshot::capture(const fs::path& source, Manifest manifest, const fs::path& folder,
                       const Checkpoint& checkpoint) {
  make_private_folder(folder);
  const Fd pack = open_file(folder / kPackFile, O_WRONLY | O_CREAT | O_TRUNC);
  for (Entry& entry : manifest) {
    if (checkpoint) checkpoint();
    if (entry.is_file()) write_all(pack.get(), read_steadily(source / entry.path, entry), folder.native());
  }
  save_manifest(folder / kManifestFile, manifest);
}

Snapshot::Snapshot(fs::path source, const fs::path& folder)
    : source_(std::move(source)),
      manifest_(load_manifest(folder / kManifestFile)),
      pack_(open_file(folder / kPackFile, O_RDONLY)) {}

void Snapshot::send(Batcher& batcher, std::size_t skipped_entries, std::uint64_t offset) const {
  std::uint64_t pack_offset = 0;
  const Batcher::Reader read_pack = [&](std::uint64_t start, std::uint64_t length) {
    return read_at(pack_.get(), pack_offset + start, length);
  };
  for (std::size_t index = 0; index < manifest_.size(); ++index) {
    const Entry& entry = manifest_[index];
    if (index >= skipped_entries) {
      const bool from_source = entry.is_file() && !is_captured(entry);
      const Fd file = from_source ? try_open_file(source_ / entry.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK) : Fd();
      if (!batcher.add(entry, std::min(std::exchange(offset, 0), entry.size),
                       from_source ? read_unchanged(file.get(), entry) : read_pack)) {
        throw Error(
            fmt::format("{} changed after the launch, before it was sent", printable(entry.path)),
            "Files over 16 MiB are not copied at launch. Leave it alone until the job starts, and launch again.");
      }
    }
    if (is_captured(entry)) pack_offset += entry.size;
  }
  // Writing into a read-only folder opened it up, so it gets its mode once more, innermost first.
  for (auto entry = manifest_.rbegin(); entry != manifest_.rend(); ++entry) {
    if (entry->is_folder() && (entry->mode & S_IRWXU) != S_IRWXU) batcher.add(*entry, 0, {});
  }
  batcher.flush();
}

}  // namespace rrun
