#include "base/codec.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.hpp"

namespace rrun {
namespace {

enum Major : unsigned { kUnsigned, kNegative, kBytes, kText, kArray, kMap, kTag, kSimple };
enum Simple : unsigned { kFalse = 20, kTrue, kNull, kHalf = 25, kFloat, kDouble };

// Takes only what `to_cbor` writes: no tags, no items of indefinite length. The library's own reader recurses without
// limit and trusts declared sizes.
class CborReader {
 public:
  explicit CborReader(std::string_view bytes) : rest_(bytes) {}

  Json read_all() {
    Json value = read(1);
    require(rest_.empty());
    return value;
  }

 private:
  static void require(bool is_sound) {
    if (!is_sound) throw Error(fmt::format("damaged data: not CBOR, or nested deeper than {} levels", kMaxCborDepth));
  }

  std::string_view take(std::uint64_t count) {
    require(count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  Json read(int depth) {
    const auto first = static_cast<unsigned char>(take(1).front());
    const unsigned minor = first & 31U;
    require(depth <= kMaxCborDepth && minor <= kDouble);
    std::uint64_t number = minor < 24 ? minor : 0;
    for (const char byte : take(minor < 24 ? 0 : 1U << (minor - 24)))
      number = number << 8U | static_cast<unsigned char>(byte);
    switch (first >> 5U) {
      case kUnsigned: return number;
      case kNegative: return static_cast<std::int64_t>(~number);
      case kText: return take(number);
      case kArray: return read_array(number, depth + 1);
      case kMap: return read_map(number, depth + 1);
      default: require(first >> 5U == kSimple); return simple_value(minor, number);
    }
  }

  Json read_array(std::uint64_t count, int depth) {
    Json::array_t items;
    while (items.size() < count) items.push_back(read(depth));
    return items;
  }

  Json read_map(std::uint64_t count, int depth) {
    Json::object_t pairs;
    for (; count > 0; --count) {
      Json key = read(depth);
      require(key.is_string());
      pairs.emplace_hint(pairs.end(), std::move(key.get_ref<std::string&>()), read(depth));
    }
    return pairs;
  }

  static Json simple_value(unsigned kind, std::uint64_t bits) {
    if (kind == kFalse || kind == kTrue) return kind == kTrue;
    if (kind == kFloat) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    if (kind == kDouble) return std::bit_cast<double>(bits);
    if (kind == kNull) return nullptr;
    require(kind == kHalf && (bits & 0x7C00U) == 0x7C00U);  // which is written only for infinity and NaN
    return std::bit_cast<float>(
        static_cast<std::uint32_t>((bits & 0x8000U) << 16U | 0x7F800000U | (bits & 0x3FFU) << 13U));
  }

  std::string_view rest_;
};

}  // namespace

std::string to_cbor(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

Json parse_cbor(std::string_view bytes) { return CborReader(bytes).read_all(); }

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
