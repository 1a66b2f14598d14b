#include "base/codec.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"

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
  if (!has_sound_outline(bytes))
    throw Error(fmt::format("damaged data: not CBOR, or nested deeper than {} levels", kMaxCborDepth));
  return Json::from_cbor(bytes);
}

void Keys::other_text(std::map<std::string, std::string>& pairs, std::initializer_list<std::string_view> named) {
  if (target_ != nullptr) return target_->update(Json(pairs));
  for (const auto& [key, value] : *source_) {
    if (value.is_string() && !value.get<std::string>().empty() && !is_one_of(key, named)) pairs[key] = value;
  }
}

void restore_unknown_keys(const Json& stored, const Json& known, Json& changed) {
  if (stored == known || stored.type() != known.type() || stored.type() != changed.type()) return;
  if (stored.is_object()) {
    for (const auto& [key, value] : stored.get_ref<const Json::object_t&>()) {
      if (!known.contains(key)) {
        changed.emplace(key, value);
      } else if (changed.contains(key)) {
        restore_unknown_keys(value, known[key], changed[key]);
      }
    }
  } else if (stored.is_array() && stored.size() == known.size()) {
    for (std::size_t index = 0; index < changed.size(); ++index) {
      // An item that is as it was may have moved. One that has changed is taken to have kept its place.
      const auto unchanged = std::find(known.begin(), known.end(), changed[index]);
      const std::size_t before = unchanged == known.end() ? index : static_cast<std::size_t>(unchanged - known.begin());
      if (before < stored.size()) restore_unknown_keys(stored[before], known[before], changed[index]);
    }
  }
}

Json parse_json(std::string_view text) {
  JsonNesting nesting;
  for (const char byte : text) {
    nesting.add(byte);
    if (nesting.depth() > kMaxJsonDepth) return Json::value_t::discarded;
  }
  return Json::parse(text, nullptr, false);
}

std::string text_in(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

}  // namespace rrun
