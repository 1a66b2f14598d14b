#include "sync/chunks.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/text.hpp"
#include "sync/packed_numbers.hpp"

namespace rrun {
namespace {

constexpr std::uint64_t kLeastUnit = 4 * kKiB;
constexpr std::uint64_t kMostChunks = 1U << 19U;
constexpr std::uint64_t kLongestInUnits = 16;
constexpr unsigned kUsualGroup = 32;
constexpr std::size_t kLargestGroup = 256;

// A fixed random number for each byte, from SplitMix64.
constexpr std::array<std::uint64_t, 256> kGears = [] {
  std::array<std::uint64_t, 256> gears{};
  std::uint64_t state = 0;
  for (std::uint64_t& gear : gears) {
    gear = state += 0x9e3779b97f4a7c15U;
    gear = (gear ^ gear >> 30U) * 0xbf58476d1ce4e5b9U;
    gear = (gear ^ gear >> 27U) * 0x94d049bb133111ebU;
    gear ^= gear >> 31U;
  }
  return gears;
}();

// By the rolling "gear" hash (Xia et al., "FastCDC", 2016), whose top bits depend on the last 64 bytes.
std::size_t length_of_first_chunk(std::string_view bytes, std::uint64_t unit) {
  constexpr std::size_t kWindow = 64;
  const std::size_t end = std::min<std::size_t>(bytes.size(), kLongestInUnits * unit);
  const std::uint64_t threshold = ~std::uint64_t{0} / unit;
  std::uint64_t hash = 0;
  for (std::size_t at = unit - kWindow; at < end; ++at) {
    hash = 2 * hash + kGears.at(static_cast<unsigned char>(bytes[at]));
    if (hash < threshold && at >= unit) return at + 1;
  }
  return end;
}

std::string_view bytes_of(const WideHash& hash) { return {hash.data(), hash.size()}; }

}  // namespace

std::uint64_t chunk_unit_for(std::uint64_t size) { return std::max(kLeastUnit, std::bit_ceil(size / kMostChunks + 1)); }

Chunks cut_into_chunks(const Batcher::Reader& read, std::uint64_t size, std::uint64_t unit,
                       const CancelCheck& cancel_check) {
  const std::uint64_t longest = kLongestInUnits * unit;
  Chunks chunks;
  for (std::uint64_t offset = 0; offset < size;) {
    if (cancel_check) cancel_check();
    const std::uint64_t length = std::min(size - offset, std::max(kMiB, 4 * longest));
    const std::optional<std::string> block = read(offset, length);
    if (!block || block->size() != length) break;
    // The rest is read again with the next block.
    for (std::string_view rest = *block; rest.size() >= longest || (!rest.empty() && offset + rest.size() == size);) {
      const std::size_t taken = length_of_first_chunk(rest, unit);
      chunks.push_back({std::exchange(offset, offset + taken), taken, wide_hash(rest.substr(0, taken))});
      rest.remove_prefix(taken);
    }
  }
  return chunks;
}

Chunks group(const Chunks& chunks) {
  Chunks groups;
  std::string hashes;
  for (const Chunk& chunk : chunks) {
    if (hashes.empty()) groups.push_back({chunk.offset});
    groups.back().length += chunk.length;
    hashes += bytes_of(chunk.hash);
    const bool is_last = static_cast<unsigned char>(chunk.hash[0]) % kUsualGroup == 0 || &chunk == &chunks.back() ||
                         hashes.size() == kLargestGroup * chunk.hash.size();
    if (is_last) groups.back().hash = wide_hash(std::exchange(hashes, {}));
  }
  return groups;
}

Chunks chunks_within(const Chunks& chunks, const Chunks& groups) {
  Chunks found;
  for (const Chunk& each : groups) {
    found.insert(found.end(), std::ranges::lower_bound(chunks, each.offset, {}, &Chunk::offset),
                 std::ranges::lower_bound(chunks, each.offset + each.length, {}, &Chunk::offset));
  }
  return found;
}

// For each the gap before it, its length and its hash.
std::string pack_chunks(const Chunks& chunks) {
  std::string bytes;
  std::uint64_t end = 0;
  for (const Chunk& chunk : chunks) {
    put_number(bytes, chunk.offset - std::exchange(end, chunk.offset + chunk.length));
    put_number(bytes, chunk.length);
    bytes += bytes_of(chunk.hash);
  }
  return bytes;
}

Chunks unpack_chunks(std::string_view bytes) {
  Chunks chunks;
  for (std::uint64_t end = 0; !bytes.empty(); end = chunks.back().offset + chunks.back().length) {
    Chunk& chunk = chunks.emplace_back();
    chunk.offset = end + take_number(bytes);
    chunk.length = take_number(bytes);
    std::ranges::copy(take_bytes(bytes, chunk.hash.size()), chunk.hash.begin());
  }
  return chunks;
}

std::vector<Piece> find_reusable(const Chunks& own, const Chunks& older_groups,
                                 const std::function<Chunks(const Chunks&)>& chunks_in) {
  using Places = std::map<WideHash, std::uint64_t>;
  const auto places_of = [](const Chunks& chunks) {
    Places places;
    for (const Chunk& chunk : chunks) places.emplace(chunk.hash, chunk.offset);
    return places;
  };
  const Chunks groups = group(own);
  const Places own_places = places_of(groups);
  const Places of_groups = places_of(older_groups);
  const Places of_chunks =
      places_of(chunks_in(those_of(older_groups, [&](const Chunk& each) { return !own_places.contains(each.hash); })));

  std::vector<Piece> pieces;
  const auto reuse = [&](const Chunk& chunk, const Places& places) {
    const auto found = places.find(chunk.hash);
    if (found == places.end()) return false;
    if (pieces.empty() || pieces.back().end() != chunk.offset ||
        pieces.back().older_offset != found->second - pieces.back().skipped)
      pieces.push_back({.offset = chunk.offset, .older_offset = found->second});
    pieces.back().skipped += chunk.length;
    return true;
  };
  for (const Chunk& each : groups) {
    if (reuse(each, of_groups)) continue;
    for (const Chunk& chunk : chunks_within(own, {each})) reuse(chunk, of_chunks);
  }
  return pieces;
}

}  // namespace rrun
