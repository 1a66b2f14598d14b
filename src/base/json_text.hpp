#pragma once

#include <string_view>

#include "base/codec.hpp"

namespace rrun {

inline constexpr int kMaxJsonDepth = 64;

// JSON that another program wrote. The result is `discarded` if the text is none, or is nested deeper than the limit:
// the library would copy such a value by recursion, and needs 70 bytes for each bracket.
Json parse_json(std::string_view text);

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

}  // namespace rrun
