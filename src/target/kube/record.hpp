#pragma once

#include "ledger/records.hpp"
#include "target/kube/kubectl.hpp"
#include "target/machine.hpp"

namespace rrun::kube {

// Why a pod has stopped, or is being stopped.
struct Stop : Absence {
  bool was_taken = false;  // by the cluster, so that the job should go on in another
  bool is_guess = false;   // the pod itself was gone by then
};

// What only this backend knows of a machine. `MachineState::volume` is its claim, and `MachinePlan::spot` says that it
// has none.
struct PodRecord {
  Place place;
  std::string namespace_uid;
  std::string work_pod;  // these two are manifests, in JSON
  std::string small_pod;
  bool carries_login = false;  // a controller's, whose service account may not launch
  int launches = 1;

  // Of the present launch.
  std::string name;  // of its first Job
  std::string job;   // that is meant to run now
  Instant job_asked_at;
  int wakes = 0;
  std::string pod;
  Stop stop;
  bool is_deleted = false;

  static PodRecord of(const MachineRecord& machine);
  void store_in(MachineRecord& machine) const;
  // With nothing of any launch.
  [[nodiscard]] PodRecord as_planned() const {
    return {place, namespace_uid, work_pod, small_pod, carries_login, launches};
  }
};

// What a Job, its pods and its claims say of their run, for a computer that has no ledger.
struct Nameplate {
  std::string run;
  std::string machine;  // see `MachineUse::shared_id`
  std::string name;
  RunKind kind = RunKind::kJob;
  double created_at = 0;
  std::string controller;
  std::string whole;  // the run that this one is a part of
  std::string whole_name;
  RunKind whole_kind = RunKind::kJob;
  std::string owner;
  std::string type;
  std::string vendor;
  int devices = 0;
  int nodes = 1;
  int disk_gib = 0;
  std::string small_pod;  // only on a claim that holds results

  [[nodiscard]] std::string text() const;
  // Nothing unless the object has one that rrun could have written.
  static std::optional<Nameplate> on(const Json& object);
};

}  // namespace rrun::kube
