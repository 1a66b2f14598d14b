#include "sync/batch.hpp"

#include <algorithm>

namespace rrun {

bool Batcher::add(const Entry& entry, std::uint64_t offset, const Reader& read) {
  do {
    const std::uint64_t length = std::min(entry.size - offset, kBatchBytes - batch_.bytes.size());
    if (entry.is_file()) {
      const std::optional<std::string> bytes = read(offset, length);
      if (!bytes || bytes->size() != length) return false;
      batch_.bytes += *bytes;
    }
    batch_.pieces.push_back({entry, offset, length});
    offset += length;
    if (batch_.bytes.size() == kBatchBytes || batch_.pieces.size() == kBatchPieces) flush();
  } while (offset < entry.size);
  return true;
}

void Batcher::flush() {
  if (!batch_.pieces.empty()) send_(std::exchange(batch_, {}));
}

Batcher::Reader read_unchanged(int file, const Entry& entry) {
  return [file, &entry](std::uint64_t offset, std::uint64_t length) -> std::optional<std::string> {
    if (file < 0) return std::nullopt;
    std::string bytes = read_at(file, offset, length);
    struct stat status {};
    if (::fstat(file, &status) != 0 || entry_from_status(entry.path, status) != entry) return std::nullopt;
    return bytes;
  };
}

}  // namespace rrun
