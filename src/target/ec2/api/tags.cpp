#include "target/ec2/api/tags.hpp"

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

void change_tags(Client& client, const std::string& resource, const Tags& tags) {
  Params params = {{"ResourceId.1", resource}};
  int number = 0;
  for (const auto& [key, value] : tags) {
    params[fmt::format("Tag.{}.Key", ++number)] = key;
    params[fmt::format("Tag.{}.Value", number)] = value;
  }
  client.ec2("CreateTags", params);
}

}  // namespace rrun::aws
