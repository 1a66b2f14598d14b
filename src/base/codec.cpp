#include "base/codec.hpp"

#include <vector>

namespace rrun {
namespace {

enum Major : unsigned { kBytes = 2, kText, kArray, kMap, kTag };

struct ItemHead {
  unsigned major;
  std::uint64_t size;
};

// Only what `to_cbor` writes passes: no tags, no items of indefinite length.
std::optional<ItemHead> take_head(std::string_view& bytes) {
  if (bytes.empty()) return std::nullopt;
  const auto first = static_cast<unsigned char>(bytes[0]);
  const unsigned major = first >> 5U;
  const unsigned minor = first & 31U;
  const std::size_t width = minor < 24 ? 0 : 1U << (minor - 24);
  if (minor > 27 || major == kTag || major == kBytes || width >= bytes.size()) return std::nullopt;
  std::uint64_t size = width == 0 ? minor : 0;
  for (const char byte : bytes.substr(1, width)) size = size << 8U | static_cast<unsigned char>(byte);
  bytes.remove_prefix(1 + width);
  return ItemHead{major, size};
}

// The library recurses without limit and trusts declared sizes, so the outline is checked before it sees the bytes.
bool has_sound_outline(std::string_view bytes) {
  std::vector<std::uint64_t> items_left = {1};
  while (!items_left.empty()) {
    if (items_left.back()-- == 0) {
      items_left.pop_back();
      continue;
    }
    const std::optional<ItemHead> head = take_head(bytes);
    if (!head || items_left.size() > kMaxCborDepth) return false;
    const auto [major, size] = *head;
    if (major < kText || major > kMap) continue;
    if (size > bytes.size()) return false;
    if (major == kText) {
      bytes.remove_prefix(size);
    } else {
      items_left.push_back(major == kMap ? 2 * size : size);
    }
  }
  return bytes.empty();
}

}  // namespace

std::string to_cbor(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

Json parse_cbor(std::string_view bytes) {
  if (!has_sound_outline(bytes)) {
    throw Error(fmt::format("damaged data: not CBOR, or nested deeper than {} levels", kMaxCborDepth));
  }
  return Json::from_cbor(bytes);
}

}  // namespace rrun
