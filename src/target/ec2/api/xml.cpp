#include "target/ec2/api/xml.hpp"

#include <algorithm>
#include <pugixml.hpp>

#include "base/units.hpp"

namespace rrun::aws {
namespace {

constexpr int kDeepestLevel = 32;

Xml convert(pugi::xml_node node, int level) {
  Xml element{node.name(), node.child_value()};
  for (const pugi::xml_node child : node.children()) {
    if (child.type() == pugi::node_element && level < kDeepestLevel)
      element.children.push_back(convert(child, level + 1));
  }
  return element;
}

}  // namespace

const Xml& Xml::at(std::string_view path) const {
  static const Xml kMissing;
  const Xml* element = this;
  for (const std::string& step : split(path, '/')) {
    const auto child = std::ranges::find(element->children, step, &Xml::name);
    if (child == element->children.end()) return kMissing;
    element = &*child;
  }
  return *element;
}

int Xml::number(std::string_view path) const {
  return static_cast<int>(std::clamp(parse_number(trim(text(path))).value_or(0), 0.0, 1e9));
}

Xml parse_xml(const std::string& text) {
  pugi::xml_document document;
  return document.load_string(text.c_str()) ? convert(document.document_element(), 0) : Xml();
}

}  // namespace rrun::aws
