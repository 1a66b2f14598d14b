#include "target/ec2/api/placement.hpp"

namespace rrun::aws {

void create_placement_group(Client& client, const std::string& name, const Tags& tags) try {
  Params params = {{"GroupName", name}, {"Strategy", "cluster"}};
  add_tags(params, {"placement-group"}, tags);
  client.ec2("CreatePlacementGroup", params);
} catch (const Failure& failure) {
  if (failure.code() != "InvalidPlacementGroup.Duplicate") throw;
}

Deletion delete_placement_group(Client& client, const std::string& name) try {
  client.ec2("DeletePlacementGroup", {{"GroupName", name}});
  return Deletion::kDeleted;
} catch (const Failure& failure) {
  if (failure.code() == "InvalidPlacementGroup.Unknown") return Deletion::kNotFound;
  if (failure.code() == "InvalidPlacementGroup.InUse") return Deletion::kInUse;
  throw;
}

std::map<std::string, Tags> find_placement_groups(Client& client, const Filters& filters) try {
  std::map<std::string, Tags> groups;
  for (const Xml& item : client.describe("DescribePlacementGroups", "placementGroupSet", with_filters(filters))) {
    groups[item.text("groupName")] = read_tags(item);
  }
  return groups;
} catch (const Failure& failure) {
  if (failure.code() == "UnauthorizedOperation") return {};  // whoever never uses many nodes needs no such permission
  throw;
}

}  // namespace rrun::aws
