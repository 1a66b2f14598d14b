#include "aws/tags.hpp"

namespace rrun::aws {

void add_tags(Params& params, const Words& resource_types, const Tags& tags) {
  int block = 0;
  for (const std::string& type : resource_types) {
    params[fmt::format("TagSpecification.{}.ResourceType", ++block)] = type;
    int number = 0;
    for (const auto& [key, value] : tags) {
      params[fmt::format("TagSpecification.{}.Tag.{}.Key", block, ++number)] = key;
      params[fmt::format("TagSpecification.{}.Tag.{}.Value", block, number)] = value;
    }
  }
}

Tags read_tags(const Xml& resource) {
  Tags tags;
  for (const Xml& tag : resource.items("tagSet")) tags[tag.text("key")] = tag.text("value");
  return tags;
}

}  // namespace rrun::aws
