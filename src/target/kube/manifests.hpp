#pragma once

#include "target/kube/devices.hpp"
#include "target/kube/record.hpp"

// What rrun asks the cluster for. Pure. See docs/internals/kubernetes.md.
namespace rrun::kube {

// Pods and claims hold these, so they never change.
inline constexpr const char* kOwnerLabel = "rrun/owner";
inline constexpr const char* kLaunchLabel = "rrun/launch";  // the name of the first Job, on all that belongs to it
inline constexpr const char* kNameplate = "rrun/run";
inline constexpr const char* kContainer = "job";
inline constexpr const char* kVolume = "rrun";
inline constexpr const char* kFolder = "/rrun";

inline constexpr int kDefaultDiskGib = 50;

std::string owner_label(const std::string& owner);

// Before the user's template is laid over it.
Json plain_pod(const Job& job, const std::string& image, bool is_restricted);
// Refuses a template that has changed what rrun relies on.
void check_template(const Json& plain, const Json& changed);

// The claim that the pod would get. Null if it is to have none.
Json claim_of(const Json& pod);
void do_without_claim(Json& pod, std::optional<int> disk_gib);

// Each is made from the pod with its template.
Json work_pod(Json pod, const Job& job);
Json small_pod(Json pod, const Job& job);

struct JobOrder {
  std::string name;
  std::string launch;
  Nameplate nameplate;
  Seconds boot_timeout;    // for the guard, from the start of the container
  Seconds deadline;        // for the cluster, from now
  std::string claim;       // that is there already; the Job then has one pod
  bool was_taken = false;  // the pod that had that claim
};

Json job_manifest(Json pod, const JobOrder& order);

}  // namespace rrun::kube
