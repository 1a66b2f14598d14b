#pragma once

#include <map>
#include <string>

#include "target/ec2/api/client.hpp"

namespace rrun::aws {

using Tags = std::map<std::string, std::string>;

// Adds tags to a creating call, which makes resource and tags appear together or not at all.
void add_tags(Params& params, const Words& resource_types, const Tags& tags);

void change_tags(Client& client, const std::string& resource, const Tags& tags);
Tags read_tags(const Xml& resource);

}  // namespace rrun::aws
