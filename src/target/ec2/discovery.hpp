#pragma once

// Finds this owner's resources by their tags alone, as on a computer that has never seen them.

#include <string>
#include <vector>

#include "target/ec2/api/instances.hpp"
#include "target/ec2/api/network.hpp"
#include "ledger/records.hpp"

namespace rrun {

struct SearchScope {
  std::string region;  // empty: the configured one
  std::string profile;
  bool all_regions = false;
  Words also_regions;
};

struct Place {
  std::string region;
  std::string profile;
  std::string account;
  std::string owner;
};

struct FoundInstance {
  Place place;
  aws::Instance instance;

  // Of its own node; the tag names the lead.
  [[nodiscard]] std::string run_id() const;

  [[nodiscard]] std::string tag(const std::string& key) const {
    return instance.tags.contains(key) ? instance.tags.at(key) : "";
  }
};

struct FoundGroup {
  Place place;
  aws::SecurityGroup group;
  bool is_placement_group = false;  // then its id is its name

  [[nodiscard]] std::string kind() const { return is_placement_group ? "placement group" : "security group"; }
};

struct Discovery {
  Words regions;                         // those that were searched
  std::vector<FoundInstance> instances;  // ended ones too
  std::vector<FoundGroup> groups;
  std::vector<Problem> problems;  // one for each region that could not be searched
};

// Finds nothing, and no problem, where AWS is not set up at all and `scope` does not ask for it.
Discovery discover(const SearchScope& scope, const Checkpoint& checkpoint);

// The records that the ledger would have had.
struct Adoption {
  RunRecord run;
  MachineRecord machine;
};
Adoption reconstruct(const FoundInstance& found, const Checkpoint& checkpoint);

// Deletes a group whose instance is gone, waiting for one that is still shutting down.
void delete_orphan_group(const FoundGroup& found, const Checkpoint& checkpoint);

}  // namespace rrun
