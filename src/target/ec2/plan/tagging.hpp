#pragma once

// How rrun marks what it creates, so that it finds it again with no ledger, and touches nothing else.

#include <string>

#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/client.hpp"
#include "target/ec2/plan/records.hpp"

namespace rrun::ec2 {

inline constexpr const char* kOwnerTag = "rrun:owner";
inline constexpr const char* kRunTag = "rrun:run";
inline constexpr const char* kMachineTag = "rrun:machine";
inline constexpr const char* kNameTag = "rrun:name";
inline constexpr const char* kUserTag = "rrun:ssh-user";
inline constexpr const char* kNodesTag = "rrun:nodes";
inline constexpr const char* kKindTag = "rrun:kind";  // dev or sweep; else absent
inline constexpr const char* kTunnelTag = "rrun:tunnel";
inline constexpr const char* kStoreTag = "rrun:store";
inline constexpr const char* kCreatedTag = "rrun:created";

// Until this long after its creation, AWS may deny that a resource exists.
inline constexpr Seconds kConsistencyWindow = 5min;

// $RRUN_OWNER, else the caller's ARN without a session name that changes with every login.
std::string owner_of(const aws::Identity& identity);

aws::Tags tags_for(const RunRecord& run, const Ec2Record& machine);

// Of the security group and of the placement group.
inline std::string group_name(const std::string& machine_id) { return "rrun-" + machine_id; }

}  // namespace rrun::ec2
