#include "text/encodings.hpp"

#include <date/date.h>
#include <utf8proc.h>
#include <yaml-cpp/binary.h>

#include <cctype>
#include <memory>
#include <sstream>

namespace rrun {

std::string to_base64(std::string_view bytes) {
  return YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::string from_base64(const std::string& text) {
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(text);
  return {bytes.begin(), bytes.end()};
}

std::optional<Instant> parse_iso8601(const std::string& text) {
  // The library computes with an unset number where it tries to read seconds and finds none. So does its %T.
  const std::size_t seconds = text.find(':', text.find(':') + 1) + 1;
  if (seconds == 0 || std::isdigit(static_cast<unsigned char>(text[seconds])) == 0) return std::nullopt;
  for (const char* form : {"%FT%R:%S%Ez", "%F %R:%S%Ez", "%FT%R:%S", "%F %R:%S"}) {
    std::istringstream stream(text);
    date::sys_time<std::chrono::microseconds> instant;
    if (date::from_stream(stream, form, instant)) return std::chrono::floor<std::chrono::seconds>(instant);
  }
  return std::nullopt;
}

std::string without_case(const std::string& text) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
  return folded ? reinterpret_cast<const char*>(folded.get()) : text;
}

}  // namespace rrun
