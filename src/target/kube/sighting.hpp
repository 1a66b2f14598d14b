#pragma once

#include "target/kube/record.hpp"

// What Jobs, pods and claims say of a machine. Pure.
namespace rrun::kube {

// What the cluster has of one node of a launch. Each object is null if there is none.
struct Sighting {  // NOLINT(bugprone-exception-escape): an empty Json throws nothing
  Json first_job;
  Json first_pod;
  Json job;  // the newest, which may be one that has started the claim again
  Json pod;  // of that
  Json claim;
  int wakes = 0;                   // the number of the newest such Job
  bool has_others_placed = false;  // other nodes have their devices

  // As `MachineState::state`.
  [[nodiscard]] std::string state() const;
};

// `objects` are all that has the label of `launch`.
Sighting sight(const Json& objects, const std::string& launch, int node);

// The names of pods, claims and later Jobs start with this.
std::string prefix_of_node(const std::string& launch, int node);
std::string name_of_object(const Json& object);

bool is_running(const Json& pod);
bool is_finished(const Json& job);

// Empty as long as nobody but its own guard has ended the first pod.
Stop why_stopped(const Sighting& seen);

struct Wait {
  enum class Kind {
    kStarting,
    kPulling,
    kQueued,
    kDoubtful,  // it will not start unless the cluster changes
    kHopeless,
  };

  Kind kind = Kind::kStarting;
  std::string why;
  std::string cure;
};

// The object whose events say why the pod is not running.
std::string name_to_ask_about(const Sighting& seen);
Wait why_waiting(const Sighting& seen, const Json& events, int nodes, bool is_beside = false);
// For the cluster's refusal to make one of so many pods.
// A controller `is_beside` the pods if it is in their namespace, and so in their quota.
Wait why_refused(const std::string& message, int nodes, bool is_beside = false);

}  // namespace rrun::kube
