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
inline constexpr const char* kKindTag = "rrun:kind";  // dev, sweep or controller; else absent
inline constexpr const char* kTunnelTag = "rrun:tunnel";
inline constexpr const char* kStoreTag = "rrun:store";
inline constexpr const char* kCreatedTag = "rrun:created";
inline constexpr const char* kHostKeyTag = "rrun:host-key";        // the public one, for other computers to pin
inline constexpr const char* kFixedCidrTag = "rrun:ssh-cidr";      // which they then leave as it is
inline constexpr const char* kPartOfTag = "rrun:part-of";          // KIND ID TARGET NAME of what the user launched
inline constexpr const char* kControllerTag = "rrun:controller";   // the run of the controller that launched it
inline constexpr const char* kLaunchedByTag = "rrun:launched-by";  // and its identity, by which its role is confined
inline constexpr const char* kNoteTag = "rrun:note";               // see `Machine::leave_note`
inline constexpr const char* kVolumeTag = "rrun:volume";           // the run's, once it may be on a stand-in
inline constexpr const char* kStandsForTag = "rrun:stands-for";    // the instance for which that stands
inline constexpr const char* kNodeTag = "rrun:node";               // and its place in the launch

// What `rrun setup aws` makes. Each role has an instance profile of its name.
inline constexpr const char* kControllerRole = "rrun-controller";
inline constexpr const char* kWorkerRole = "rrun-worker";
inline std::string own_bucket(const std::string& account) { return "rrun-" + account; }

// Until this long after its creation, AWS may deny that a resource exists.
inline constexpr Seconds kConsistencyWindow = 5min;

// $RRUN_OWNER, else the caller's ARN without a session name that changes with every login.
std::string owner_of(const aws::Identity& identity);

aws::Tags tags_for(const RunRecord& run, const Ec2Record& machine);

// Empty unless the tag holds a key, and nothing else that ssh would read.
std::string host_key_in(const aws::Tags& tags);

// Both ways between a run's kind, or a whole run, and its tag.
RunKind kind_in(const aws::Tags& tags);
std::string part_of_tag(const RunRecord& whole);
std::optional<RunRecord> whole_in(const aws::Tags& tags);

// Of the security group and of the placement group.
inline std::string group_name(const std::string& machine_id) { return "rrun-" + machine_id; }

}  // namespace rrun::ec2
