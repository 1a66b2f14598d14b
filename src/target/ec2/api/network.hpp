#pragma once

// Regions, subnets, security groups and placement groups.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "target/ec2/api/client.hpp"

namespace rrun::aws {

Words enabled_regions(Client& client);

struct Subnet {
  std::string id;
  std::string vpc;
  std::string zone;
  bool blocks_public_access = false;  // whatever its routes say
};
std::vector<Subnet> default_subnets(Client& client);
std::optional<Subnet> find_subnet(Client& client, const std::string& id);

// Those of `subnets`, all of one VPC, that can be reached through an internet gateway.
std::vector<Subnet> public_subnets(Client& client, std::vector<Subnet> subnets);

// The security group of the VPC's Instance Connect Endpoint, if it has one.
std::optional<std::string> connect_endpoint_group(Client& client, const std::string& vpc);

struct SecurityGroup {
  std::string id;
  std::string name;
  Tags tags;
};
std::vector<SecurityGroup> find_groups(Client& client, const Filters& filters);

// Each of these may be repeated. The group is known by its name, since its creation takes no client token.
std::string create_group(Client& client, const std::string& name, const std::string& vpc, const Tags& tags);
void allow_ssh(Client& client, const std::string& group, const std::string& cidr);  // or from another group
void revoke_ssh(Client& client, const std::string& group, const std::string& cidr);

// All traffic from and to its own members. EFA needs both rules, whatever else the group allows.
void open_group_to_itself(Client& client, const std::string& group);

bool may_create_group(Client& client, const std::string& name, const std::string& vpc, const Tags& tags);

Deletion delete_group(Client& client, const std::string& group);

// Cluster placement groups, which put a run's nodes close together. They are known by name.

// May be repeated.
void create_placement_group(Client& client, const std::string& name, const Tags& tags);

Deletion delete_placement_group(Client& client, const std::string& name);

std::map<std::string, Tags> find_placement_groups(Client& client, const Filters& filters);

}  // namespace rrun::aws
