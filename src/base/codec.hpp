#pragma once

// Turns plain structs into CBOR and back. CBOR, unlike JSON text, carries any bytes in a string, and infinity.
// This header is slow to compile: include it only in the few files that define or print a format.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/time.hpp"

// Fields are stored by name. A missing one keeps its default and an unknown one is skipped, so formats can grow.
#define RRUN_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace rrun {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

inline constexpr int kMaxCborDepth = 16;

std::string to_cbor(const Json& value);
Json parse_cbor(std::string_view bytes);

// JSON text, with bytes that are not UTF-8 replaced.
template <class AnyJson>
std::string to_json_text(const AnyJson& value, int indent = -1) {
  return value.dump(indent, ' ', false, AnyJson::error_handler_t::replace);
}

template <class T>
T from_cbor(std::string_view bytes) {
  try {
    return parse_cbor(bytes).get<T>();
  } catch (const Json::exception& error) {
    throw Error(fmt::format("damaged data: {}", error.what()));
  }
}

}  // namespace rrun

template <>
struct nlohmann::adl_serializer<rrun::Seconds> {
  static void to_json(json& out, rrun::Seconds span) { out = span.count(); }
  static void from_json(const json& in, rrun::Seconds& span) { span = rrun::Seconds(in.get<double>()); }
};

template <>
struct nlohmann::adl_serializer<rrun::Instant> {
  static void to_json(json& out, rrun::Instant instant) { out = instant.time_since_epoch(); }
  static void from_json(const json& in, rrun::Instant& instant) { instant = rrun::Instant(in.get<rrun::Seconds>()); }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  template <class AnyJson>
  static void to_json(AnyJson& out, const std::optional<T>& value) {
    out = value ? AnyJson(*value) : AnyJson();
  }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};
