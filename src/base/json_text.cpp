#include "base/json_text.hpp"

namespace rrun {

Json parse_json(std::string_view text) {
  JsonNesting nesting;
  for (const char byte : text) {
    nesting.add(byte);
    if (nesting.depth() > kMaxJsonDepth) return Json::value_t::discarded;
  }
  return Json::parse(text, nullptr, false);
}

}  // namespace rrun
