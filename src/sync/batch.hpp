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
  std::uint64_t length = 0;  // of the bytes that travel
  std::uint64_t skipped =
      0;  // so many follow them that do not: a hole, unless they are in the receiver's older version
  std::optional<std::uint64_t> older_offset;

  [[nodiscard]] std::uint64_t end() const { return offset + length + skipped; }
  [[nodiscard]] bool is_last() const { return end() == entry.size; }
};

// Trees travel as batches, so that small files share one frame and large ones never fill the memory.
struct Batch {
  std::vector<Piece> pieces;
  std::string bytes;  // those of all pieces, in order

  // How much of its files it stands for.
  [[nodiscard]] std::uint64_t span() const;
};

class Batcher {
 public:
  static constexpr std::uint64_t kBatchBytes = kMiB;
  static constexpr std::size_t kBatchPieces = 512;

  // Gives `length` bytes from `offset`, or nothing if the file is no longer the version that was listed.
  using Reader = std::function<std::optional<std::string>(std::uint64_t offset, std::uint64_t length)>;

  explicit Batcher(std::function<void(Batch)> send) : send_(std::move(send)) {}

  // False if `read` gave up. The last piece is then never sent, so the receiver never takes the file for whole.
  // Long runs of zeros become holes. With the `file` that `read` reads, its own holes are not even read.
  bool add(const Entry& entry, std::uint64_t offset, const Reader& read, int file = -1) {
    return add_stretch(entry, offset, entry.size, read, file);
  }
  bool add_stretch(const Entry& entry, std::uint64_t offset, std::uint64_t end, const Reader& read, int file = -1);
  // A piece of which nothing travels.
  bool add_skipped(Piece piece, const Reader& read);
  void flush();

 private:
  void add_bytes(const Entry& entry, std::uint64_t offset, std::string bytes);

  std::function<void(Batch)> send_;
  Batch batch_;
};

Batcher::Reader read_from(int file, std::uint64_t start = 0);

// Reads from `file` for as long as it is the version that `entry` describes.
Batcher::Reader read_unchanged(int file, const Entry& entry);

// Calls `take` with each piece of a batch and its bytes, having checked that they fit together.
void for_each_piece(const Batch& batch, const std::function<void(const Piece&, std::string_view)>& take);

// Onto the end of a file. `name` is what an error calls it.
void write_piece(int file, const Piece& piece, std::string_view bytes, std::string_view name, int older = -1);

// The same for all that `read` gives of `original`, with its holes. False if `read` gave up.
bool copy_content(const Entry& entry, const Batcher::Reader& read, int original, int copy, std::string_view name,
                  const CancelCheck& cancel_check = {});

// Writes part of an upload straight into a tree that nothing uses yet. `older_version` gives a file's, by its path.
void unpack(const Batch& batch, Tree& tree, const std::function<Fd(const std::string&)>& older_version = {});

}  // namespace rrun
