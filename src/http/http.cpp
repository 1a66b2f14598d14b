#include "http/http.hpp"

#include <fmt/format.h>

namespace rrun {

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text)
    encoded += is_plain({&c, 1}, "-._~") ? std::string{c} : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return encoded;
}

}  // namespace rrun
