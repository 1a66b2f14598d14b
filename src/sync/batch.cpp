#include "sync/batch.hpp"
#include "base/error.hpp"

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
    const auto is_unchanged = [&] {
      struct stat status {};
      return ::fstat(file, &status) == 0 && entry_from_status(entry.path, status) == entry;
    };
    try {
      std::string bytes = read_at(file, offset, length);
      return is_unchanged() ? std::optional(std::move(bytes)) : std::nullopt;
    } catch (const Error&) {
      if (is_unchanged()) throw;
      return std::nullopt;  // a folder has taken its place
    }
  };
}

}  // namespace rrun
