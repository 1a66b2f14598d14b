#pragma once

// Turns plain structs into CBOR and back. CBOR, unlike JSON text, carries any bytes in a string, and infinity.
// This header is slow to compile: include it only in the few files that define or print a format.

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json_library.hpp"
#include "base/time.hpp"

namespace rrun {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

inline constexpr int kMaxCborDepth = 16;
inline constexpr std::size_t kRecentRecords = 12;  // as many as one process works on at a time

std::string to_cbor(const Json& value);
Json parse_cbor(std::string_view bytes);

// JSON text, with bytes that are not UTF-8 replaced.
template <class AnyJson>
std::string to_json_text(const AnyJson& value, int indent = -1) {
  return value.dump(indent, ' ', false, AnyJson::error_handler_t::replace);
}

inline constexpr int kMaxJsonDepth = 64;

// JSON that another program wrote. The result is `discarded` if the text is none, or is nested deeper than the limit:
// the library would copy such a value by recursion, and needs 70 bytes for each bracket.
Json parse_json(std::string_view text);

// Empty unless `object` has text under that key.
std::string text_in(const Json& object, const char* key);

// Follows JSON text byte by byte, without keeping any.
class JsonNesting {
 public:
  void add(char byte) {
    if (in_string_) {
      in_string_ = is_escaped_ || byte != '"';
      is_escaped_ = !is_escaped_ && byte == '\\';
      return;
    }
    in_string_ = byte == '"';
    if (byte == '[' || byte == '{') ++depth_;
    if (byte == ']' || byte == '}') --depth_;
  }

  [[nodiscard]] std::int64_t depth() const { return depth_; }
  [[nodiscard]] bool in_string() const { return in_string_; }

 private:
  std::int64_t depth_ = 0;
  bool in_string_ = false;
  bool is_escaped_ = false;
};

template <class T>
T from_cbor(std::string_view bytes) {
  try {
    return parse_cbor(bytes).get<T>();
  } catch (const Json::exception& error) {
    throw Error(fmt::format("damaged data: {}", error.what()));
  }
}

// Reads or writes the members of a struct that is stored. Each such struct has a function that spells its keys out, so
// that renaming a member changes no format:
//
//   void name_keys(Limits& it, Keys& key) { key("max_time", it.max_time); }
//
// A key that is missing leaves the member's default, so formats can grow.
class Keys {
 public:
  explicit Keys(const Json::object_t& source) : source_(&source) {}
  explicit Keys(Json* target) : target_(target) {}

  template <class T>
  void operator()(const char* key, T& member) {
    if (target_ != nullptr) {
      (*target_)[key] = member;
    } else if (const auto found = source_->find(key); found != source_->end()) {
      found->second.get_to(member);
    }
  }

  // For a large part that most records lack.
  template <class T>
  void unless(bool is_default, const char* key, T& member) {
    if (!is_default || target_ == nullptr) (*this)(key, member);
  }

  // For keys that no struct names: all that have text, other than those `named`.
  void other_text(std::map<std::string, std::string>& pairs, std::initializer_list<std::string_view> named);

 private:
  const Json::object_t* source_ = nullptr;
  Json* target_ = nullptr;
};

template <class T>
concept HasKeys = requires(T& value, Keys& key) {
  name_keys(value, key);
};

// Adds to `changed` the keys of `stored`, at any depth, that did not get into `known`, which is what was read of it.
void restore_unknown_keys(const Json& stored, const Json& known, Json& changed);

// What to store in place of `stored`. Programs of two releases may share it, so keys that this one does not know stay.
template <HasKeys T>
std::string to_cbor_over(std::string_view stored, const T& value) {
  Json changed = value;
  thread_local std::deque<std::string> without_any;  // recent such results, which are what the next ones replace
  if (!stored.empty() && std::erase(without_any, stored) == 0) {
    const Json old = parse_cbor(stored);
    if (const Json known = old.get<T>(); old != known) {
      restore_unknown_keys(old, known, changed);
      return to_cbor(changed);
    }
  }
  without_any.resize(std::min(without_any.size(), kRecentRecords));
  return without_any.emplace_front(to_cbor(changed));
}

}  // namespace rrun

template <rrun::HasKeys T>
struct nlohmann::adl_serializer<T> {
  static void to_json(rrun::Json& out, const T& value) {
    rrun::Keys key(&out);
    name_keys(const_cast<T&>(value), key);  // which only reads it
  }
  static void from_json(const rrun::Json& in, T& value) {
    rrun::Keys key(in.get_ref<const rrun::Json::object_t&>());
    name_keys(value, key);
  }
};

template <>
struct nlohmann::adl_serializer<rrun::Seconds> {
  static void to_json(rrun::Json& out, rrun::Seconds span) { out = span.count(); }
  static void from_json(const rrun::Json& in, rrun::Seconds& span) { span = rrun::Seconds(in.get<double>()); }
};

template <>
struct nlohmann::adl_serializer<rrun::Instant> {
  static void to_json(rrun::Json& out, rrun::Instant instant) { out = instant.time_since_epoch(); }
  static void from_json(const rrun::Json& in, rrun::Instant& instant) {
    instant = rrun::Instant(in.get<rrun::Seconds>());
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  template <class AnyJson>
  static void to_json(AnyJson& out, const std::optional<T>& value) {
    out = value ? AnyJson(*value) : AnyJson();
  }
  static void from_json(const rrun::Json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};
