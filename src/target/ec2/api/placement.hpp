#pragma once

// Cluster placement groups, which put a run's nodes close together. They are known by name.

#include <map>
#include <string>

#include "target/ec2/api/network.hpp"

namespace rrun::aws {

// May be repeated.
void create_placement_group(Client& client, const std::string& name, const Tags& tags);

Deletion delete_placement_group(Client& client, const std::string& name);

std::map<std::string, Tags> find_placement_groups(Client& client, const Filters& filters);

}  // namespace rrun::aws
