#include "base/codec.hpp"

#include <vector>

namespace rrun {
namespace {

// The library recurses without limit and trusts declared sizes, so the outline is checked before it sees the bytes.
// Only what `to_cbor` writes passes: no tags, no items of indefinite length.
bool has_sound_outline(std::string_view bytes) {
  enum Major : unsigned { kBytes = 2, kText, kArray, kMap, kTag };
  std::vector<std::uint64_t> items_left = {1};
  while (!items_left.empty()) {
    if (items_left.back()-- == 0) {
      items_left.pop_back();
      continue;
    }
    if (bytes.empty() || items_left.size() > kMaxCborDepth) return false;
    const auto head = static_cast<unsigned char>(bytes[0]);
    const unsigned major = head >> 5U;
    const unsigned minor = head & 31U;
    const std::size_t width = minor < 24 ? 0 : 1U << (minor - 24);
    if (minor > 27 || major == kTag || major == kBytes || width >= bytes.size()) return false;
    std::uint64_t size = width == 0 ? minor : 0;
    for (const char byte : bytes.substr(1, width)) size = size << 8U | static_cast<unsigned char>(byte);
    bytes.remove_prefix(1 + width);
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
