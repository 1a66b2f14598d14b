#include "sync/batch.hpp"

#include <algorithm>

#include "base/text.hpp"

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

Batcher::Reader read_from(int file, std::uint64_t start) {
  return [=](std::uint64_t offset, std::uint64_t length) { return read_at(file, start + offset, length); };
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

void for_each_piece(const Batch& batch, const std::function<void(const Piece&, std::string_view)>& take) {
  std::string_view bytes = batch.bytes;
  for (const Piece& piece : batch.pieces) {
    if (piece.length > bytes.size() || piece.offset > piece.entry.size ||
        piece.length > piece.entry.size - piece.offset) {
      throw Error(fmt::format("a part of {} arrived damaged", in_quotes(piece.entry.path)));
    }
    take(piece, bytes.substr(0, piece.length));
    bytes.remove_prefix(piece.length);
  }
}

void unpack(const Batch& batch, Tree& tree) {
  for_each_piece(batch, [&tree](const Piece& piece, std::string_view bytes) {
    const Entry& entry = piece.entry;
    if (entry.is_folder()) {
      tree.make_folder(entry.path);
      tree.set_folder_mode(entry);
    } else if (entry.is_file()) {
      const Fd file = tree.open_for_writing(entry.path, piece.offset);
      write_all(file.get(), bytes, (tree.root() / entry.path).native());
      if (piece.is_last()) apply_attributes(file.get(), entry);
    } else {
      tree.make_link(entry);
    }
  });
}

}  // namespace rrun
