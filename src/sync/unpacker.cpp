#include "sync/unpacker.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace rrun {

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
