#pragma once

#include <span>

#include "base/hash.hpp"
#include "sync/batch.hpp"

// Finds what a large file shares with an older version on another machine. Both are cut where their content says so,
// which lets the cuts line up again after an insertion. Chunks are compared in groups first, so that the hashes of a
// file that has hardly changed take a thirtieth of the bytes.
namespace rrun {

// A smaller file is simply sent again.
inline constexpr std::uint64_t kLeastSizeToCompare = 8 * kMiB;

// One chunk, or one group of them.
struct Chunk {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  WideHash hash{};
};
using Chunks = std::vector<Chunk>;

// The least length of a chunk. It grows with the file, so that a list of all fits into one message.
std::uint64_t chunk_unit_for(std::uint64_t size);

// Short of the end if `read` gives up.
Chunks cut_into_chunks(const Batcher::Reader& read, std::uint64_t size, std::uint64_t unit,
                       const CancelCheck& cancel_check = {});
Chunks group(const Chunks& chunks);
Chunks chunks_within(const Chunks& chunks, const Chunks& groups);

std::string pack_chunks(const Chunks& chunks);
Chunks unpack_chunks(std::string_view bytes);

// The stretches of a file that the older version has too, in order, as pieces with no entry. `chunks_in` is given the
// older version's groups that have no equal, and returns their chunks.
std::vector<Piece> find_reusable(const Chunks& own, const Chunks& older_groups,
                                 const std::function<Chunks(const Chunks&)>& chunks_in);

}  // namespace rrun
