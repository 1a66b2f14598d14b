#include "target/ec2/api/network.hpp"

#include <algorithm>

namespace rrun::aws {
namespace {

std::vector<Subnet> describe_subnets(Client& client, const Filters& filters) {
  std::vector<Subnet> subnets;
  for (const Xml& item : client.describe("DescribeSubnets", "subnetSet", with_filters(filters))) {
    subnets.push_back({item.text("subnetId"), item.text("vpcId"), item.text("availabilityZone")});
  }
  std::ranges::sort(subnets, {}, &Subnet::zone);
  return subnets;
}

// A subnet with no table of its own uses the VPC's main one.
const Xml* route_table_of(const std::vector<Xml>& tables, const std::string& subnet) {
  const Xml* main_table = nullptr;
  for (const Xml& table : tables) {
    for (const Xml& association : table.items("associationSet")) {
      if (association.text("subnetId") == subnet) return &table;
      if (to_lower(association.text("main")) == "true") main_table = &table;
    }
  }
  return main_table;
}

bool leads_to_internet(const Xml& route) {
  const std::string& gateway = route.text("gatewayId");
  const bool is_way_out = gateway.starts_with("igw-") || gateway.starts_with("vpce-");  // the latter: a firewall
  return is_way_out && !route.text("destinationCidrBlock").empty() && route.text("state") != "blackhole";
}

Params group_params(const std::string& name, const std::string& vpc, const Tags& tags) {
  Params params = {{"GroupName", name}, {"GroupDescription", "SSH to one rrun machine"}, {"VpcId", vpc}};
  add_tags(params, {"security-group"}, tags);
  return params;
}

void change_ssh_rule(Client& client, const std::string& action, const std::string& group, const std::string& cidr,
                     std::string_view already_done) try {
  client.ec2(
      action,
      {{"GroupId", group},
       {"IpPermissions.1.IpProtocol", "tcp"},
       {"IpPermissions.1.FromPort", "22"},
       {"IpPermissions.1.ToPort", "22"},
       {cidr.starts_with("sg-") ? "IpPermissions.1.Groups.1.GroupId" : "IpPermissions.1.IpRanges.1.CidrIp", cidr}},
      {"InvalidGroup.NotFound"});
} catch (const Failure& failure) {
  if (failure.code() != already_done) throw;
}

}  // namespace

Words enabled_regions(Client& client) {
  Words regions;
  for (const Xml& item : client.describe("DescribeRegions", "regionInfo", {}))
    regions.push_back(item.text("regionName"));
  return regions;
}

std::vector<Subnet> default_subnets(Client& client) { return describe_subnets(client, {{"default-for-az", {"true"}}}); }

std::optional<Subnet> find_subnet(Client& client, const std::string& id) {
  const std::vector<Subnet> subnets = describe_subnets(client, {{"subnet-id", {id}}});
  return subnets.empty() ? std::nullopt : std::optional(subnets.front());
}

std::vector<Subnet> public_subnets(Client& client, std::vector<Subnet> subnets) {
  const auto tables =
      client.describe("DescribeRouteTables", "routeTableSet", with_filters({{"vpc-id", {subnets.front().vpc}}}));
  std::erase_if(subnets, [&](const Subnet& subnet) {
    const Xml* table = route_table_of(tables, subnet.id);
    return table == nullptr || std::ranges::none_of(table->items("routeSet"), leads_to_internet);
  });
  return subnets;
}

std::vector<SecurityGroup> find_groups(Client& client, const Filters& filters) {
  std::vector<SecurityGroup> groups;
  for (const Xml& item : client.describe("DescribeSecurityGroups", "securityGroupInfo", with_filters(filters))) {
    groups.push_back({item.text("groupId"), item.text("groupName"), item.text("vpcId"), read_tags(item)});
  }
  return groups;
}

std::string create_group(Client& client, const std::string& name, const std::string& vpc, const Tags& tags) {
  const Params params = group_params(name, vpc, tags);
  Backoff backoff(300ms, 5s);
  for (const Instant give_up_at = now() + 5min;; pause(backoff.next(), client.cancel_check())) {
    try {
      return client.ec2("CreateSecurityGroup", params).text("groupId");
    } catch (const Failure& failure) {
      if (failure.code() != "InvalidGroup.Duplicate" || now() > give_up_at) throw;
    }
    const auto groups = find_groups(client, {{"group-name", {name}}, {"vpc-id", {vpc}}});
    if (!groups.empty()) return groups.front().id;
  }
}

void allow_ssh(Client& client, const std::string& group, const std::string& cidr) {
  change_ssh_rule(client, "AuthorizeSecurityGroupIngress", group, cidr, "InvalidPermission.Duplicate");
}

void revoke_ssh(Client& client, const std::string& group, const std::string& cidr) {
  change_ssh_rule(client, "RevokeSecurityGroupIngress", group, cidr, "InvalidPermission.NotFound");
}

void open_group_to_itself(Client& client, const std::string& group) {
  for (const char* action : {"AuthorizeSecurityGroupIngress", "AuthorizeSecurityGroupEgress"}) {
    try {
      client.ec2(
          action,
          {{"GroupId", group}, {"IpPermissions.1.IpProtocol", "-1"}, {"IpPermissions.1.Groups.1.GroupId", group}},
          {"InvalidGroup.NotFound"});
    } catch (const Failure& failure) {
      if (failure.code() != "InvalidPermission.Duplicate") throw;
    }
  }
}

Deletion delete_group(Client& client, const std::string& group) try {
  client.ec2("DeleteSecurityGroup", {{"GroupId", group}});
  return Deletion::kDeleted;
} catch (const Failure& failure) {
  if (failure.code() == "InvalidGroup.NotFound") return Deletion::kNotFound;
  if (failure.code() == "DependencyViolation") return Deletion::kInUse;
  throw;
}

bool may_create_group(Client& client, const std::string& name, const std::string& vpc, const Tags& tags) {
  return client.may_call("CreateSecurityGroup", group_params(name, vpc, tags));
}

std::optional<std::string> connect_endpoint_group(Client& client, const std::string& vpc) {
  for (const Xml& item : client.describe("DescribeInstanceConnectEndpoints", "instanceConnectEndpointSet",
                                         with_filters({{"vpc-id", {vpc}}}))) {
    if (is_one_of(item.text("state"), {"create-complete", "update-complete", "update-in-progress"}))
      return item.text("securityGroupIdSet/item");
  }
  return std::nullopt;
}

}  // namespace rrun::aws
