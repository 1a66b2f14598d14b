#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace rrun::aws {

// A reply of the EC2 or STS API, as a plain tree. Paths are like "instanceState/name".
struct Xml {
  std::string name;
  std::string content;
  std::vector<Xml> children;

  // What is not there is an empty element.
  [[nodiscard]] const Xml& at(std::string_view path) const;
  [[nodiscard]] const std::string& text(std::string_view path) const { return at(path).content; }
  [[nodiscard]] int number(std::string_view path) const;
  [[nodiscard]] const std::vector<Xml>& items(std::string_view path) const { return at(path).children; }
};

inline Words texts_of(const std::vector<Xml>& items, std::string_view path) {
  return each_of(items, [path](const Xml& item) { return item.text(path); });
}

// Has no name if `text` is not XML.
Xml parse_xml(const std::string& text);

}  // namespace rrun::aws
