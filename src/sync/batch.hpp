#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "sync/manifest.hpp"
#include "sync/tree.hpp"

namespace rrun {

// A stretch of one file. A folder, a link or an empty file is one piece of no length.
struct Piece {
  Entry entry;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  [[nodiscard]] bool is_last() const { return offset + length == entry.size; }
};

// Trees travel as batches, so that small files share one frame and large ones never fill the memory.
struct Batch {
  std::vector<Piece> pieces;
  std::string bytes;  // those of all pieces, in order
};

class Batcher {
 public:
  static constexpr std::uint64_t kBatchBytes = kMiB;
  static constexpr std::size_t kBatchPieces = 512;

  // Gives `length` bytes from `offset`, or nothing if the file is no longer the version that was listed.
  using Reader = std::function<std::optional<std::string>(std::uint64_t offset, std::uint64_t length)>;

  explicit Batcher(std::function<void(Batch)> send) : send_(std::move(send)) {}

  // False if `read` gave up. The last piece is then never sent, so the receiver never takes the file for whole.
  bool add(const Entry& entry, std::uint64_t offset, const Reader& read);
  void flush();

 private:
  std::function<void(Batch)> send_;
  Batch batch_;
};

Batcher::Reader read_from(int file, std::uint64_t start = 0);

// Reads from `file` for as long as it is the version that `entry` describes.
Batcher::Reader read_unchanged(int file, const Entry& entry);

// Calls `take` with each piece of a batch and its bytes, having checked that they fit together.
void for_each_piece(const Batch& batch, const std::function<void(const Piece&, std::string_view)>& take);

// Writes part of an upload straight into a tree that nothing uses yet.
void unpack(const Batch& batch, Tree& tree);

}  // namespace rrun
