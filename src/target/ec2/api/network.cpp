#include "target/ec2/api/network.hpp"

#include <algorithm>

namespace rrun::aws {
namespace {

std::vector<Subnet> describe_subnets(Client& client, const Filters& filters) {
  std::vector<Subnet> subnets;
  for (const Xml& item : client.describe("DescribeSubnets", "subnetSet", with_filters(filters))) {
    subnets.push_back({item.text("subnetId"), item.text("vpcId"), item.text("availabilityZone"),
                       item.text("blockPublicAccessStates/internetGatewayBlockMode").starts_with("block")});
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

// For a call that may be a repeat.
void ensure(Client& client, const std::string& action, const Params& params, std::string_view already_done) try {
  client.ec2(action, params, {"InvalidGroup.NotFound"});
} catch (const Failure& failure) {
  if (failure.code() != already_done) throw;
}

Params ssh_rule(const std::string& group, const std::string& cidr) {
  return {{"GroupId", group},
          {"IpPermissions.1.IpProtocol", "tcp"},
          {"IpPermissions.1.FromPort", "22"},
          {"IpPermissions.1.ToPort", "22"},
          {cidr.starts_with("sg-") ? "IpPermissions.1.Groups.1.GroupId" : "IpPermissions.1.IpRanges.1.CidrIp", cidr}};
}

}  // namespace

Words enabled_regions(Client& client) {
  return texts_of(client.describe("DescribeRegions", "regionInfo", {}), "regionName");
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
    return subnet.blocks_public_access || table == nullptr ||
           std::ranges::none_of(table->items("routeSet"), leads_to_internet);
  });
  return subnets;
}

std::vector<SecurityGroup> find_groups(Client& client, const Filters& filters) {
  return each_of(client.describe("DescribeSecurityGroups", "securityGroupInfo", with_filters(filters)),
                 [](const Xml& item) {
                   return SecurityGroup{item.text("groupId"), item.text("groupName"), read_tags(item)};
                 });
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
  ensure(client, "AuthorizeSecurityGroupIngress", ssh_rule(group, cidr), "InvalidPermission.Duplicate");
}

void revoke_ssh(Client& client, const std::string& group, const std::string& cidr) {
  ensure(client, "RevokeSecurityGroupIngress", ssh_rule(group, cidr), "InvalidPermission.NotFound");
}

void open_group_to_itself(Client& client, const std::string& group) {
  const Params rule = {
      {"GroupId", group}, {"IpPermissions.1.IpProtocol", "-1"}, {"IpPermissions.1.Groups.1.GroupId", group}};
  for (const char* action : {"AuthorizeSecurityGroupIngress", "AuthorizeSecurityGroupEgress"})
    ensure(client, action, rule, "InvalidPermission.Duplicate");
}

Deletion delete_group(Client& client, const std::string& group) {
  return try_deleting(client, "DeleteSecurityGroup", {{"GroupId", group}}, "InvalidGroup.NotFound",
                      "DependencyViolation", [&] {
                        return !find_groups(client, {{"group-id", {group}}}).empty();
                      });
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

void create_placement_group(Client& client, const std::string& name, const Tags& tags) {
  Params params = {{"GroupName", name}, {"Strategy", "cluster"}};
  add_tags(params, {"placement-group"}, tags);
  ensure(client, "CreatePlacementGroup", params, "InvalidPlacementGroup.Duplicate");
}

Deletion delete_placement_group(Client& client, const std::string& name) {
  return try_deleting(client, "DeletePlacementGroup", {{"GroupName", name}}, "InvalidPlacementGroup.Unknown",
                      "InvalidPlacementGroup.InUse", [&] {
                        return !find_placement_groups(client, {{"group-name", {name}}}).empty();
                      });
}

std::map<std::string, Tags> find_placement_groups(Client& client, const Filters& filters) try {
  std::map<std::string, Tags> groups;
  for (const Xml& item : client.describe("DescribePlacementGroups", "placementGroupSet", with_filters(filters)))
    groups[item.text("groupName")] = read_tags(item);
  return groups;
} catch (const Failure& failure) {
  if (failure.code() == "UnauthorizedOperation") return {};  // whoever never uses many nodes needs no such permission
  throw;
}

}  // namespace rrun::aws
