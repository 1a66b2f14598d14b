#include "base/hash.hpp"

#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "base/fd.hpp"
#include "base/runtime.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

std::string to_hex(XXH128_hash_t hash) { return fmt::format("{:016x}{:016x}", hash.high64, hash.low64); }

}  // namespace

std::string content_hash(std::string_view bytes) { return to_hex(XXH3_128bits(bytes.data(), bytes.size())); }

WideHash wide_hash(std::string_view bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  return std::bit_cast<WideHash>(hash);
}

std::string content_hash_of_prefix(int file, std::uint64_t length) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (std::uint64_t offset = 0; offset < length; offset += kMiB) {
    const std::string block = read_at(file, offset, std::min(kMiB, length - offset));
    XXH3_128bits_update(&state, block.data(), block.size());
  }
  return to_hex(XXH3_128bits_digest(&state));
}

std::string random_id(std::size_t length) {
  constexpr std::string_view kAlphabet = "abcdefghjkmnpqrstuvwxyz23456789";
  constexpr std::size_t kLetters = 23;
  std::string id;
  // A letter comes first, so that no spreadsheet or YAML reader takes an id for a number.
  while (id.size() < length) id += kAlphabet[runtime->random() % (id.empty() ? kLetters : kAlphabet.size())];
  return id;
}

}  // namespace rrun
