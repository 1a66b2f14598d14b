#include "target/kube/sighting.hpp"

#include "base/units.hpp"
#include "target/kube/manifests.hpp"
#include "text/encodings.hpp"

namespace rrun::kube {
namespace {

using enum Wait::Kind;

constexpr const char* kRetry = "What it had written is kept, and `rrun retry` goes on from that.";

const Json& container_state(const Json& pod) {
  return field(find_in(field(pod, "status/containerStatuses"), "name", kContainer), "state");
}

bool is_being_deleted(const Json& object) { return !field(object, "metadata/deletionTimestamp").is_null(); }

// A pod on a silent node reads Running for as long as the node is away.
bool has_stopped(const Json& pod) {
  const std::string disruption = text_at(condition(pod, "DisruptionTarget"), "reason");
  const Instant killed_at = parse_iso8601(text_at(pod, "metadata/deletionTimestamp")).value_or(kNever);
  return is_one_of(text_at(pod, "status/phase"), {"Succeeded", "Failed"}) ||
         container_state(pod).contains("terminated") ||
         (disruption.starts_with("DeletionBy") && condition(pod, "Ready").is_null()) || now() > killed_at + 1min;
}

std::string failure_of(const Json& job) {
  const Json& failed = condition(job, "Failed");
  return text_at(failed.is_null() ? condition(job, "FailureTarget") : failed, "reason");
}

Stop taken(const std::string& how) { return {{Outcome::kLost, {"pod " + how, kRetry}}, true}; }

Stop stop_of_pod(const Json& pod) {
  const Json& disruption = condition(pod, "DisruptionTarget");
  const std::string reason = text_at(disruption, "reason");
  const std::string ending = text_at(container_state(pod), "terminated/reason");
  const std::string message = printable(trim(text_at(pod, "status/message")));
  if (ending == "OOMKilled") return {{Outcome::kFailed, {"pod ran out of memory", "Give more --memory."}, true}};
  if (text_at(pod, "status/reason") == "Evicted" && contains(message, "exceeds the"))
    return {{Outcome::kFailed,
             {"pod was evicted for its use of the node's disk: " + message,
              "Write to the job's folder, and not to /tmp or the home folder."}}};
  if (reason.starts_with("Preemption")) return taken("was preempted");
  if (reason.starts_with("DeletionBy")) return taken("has lost its node");
  if (!reason.empty())
    return taken(reason == "TerminationByKubelet" ? "was evicted by its node: " + message : "was evicted");
  if (ending == "Unknown") return taken("was on a node that has restarted");
  return {};
}

// Of what the user has asked for, what the namespace may never have.
bool is_beyond_quota(const std::string& message, int nodes, bool is_beside) {
  const auto amounts = [&](const std::string& label) {
    std::map<std::string, double> found;
    const auto from = message.find(label);
    const std::string list = from == std::string::npos ? "" : message.substr(from + label.size());
    for (const Assignment& each : each_of(split(list.substr(0, list.find(' ')), ','), split_assignment))
      found[each.name] = quantity(each.value.value_or(""));
    return found;
  };
  auto limits = amounts("limited: ");
  return std::ranges::any_of(amounts("requested: "), [&](const auto& wanted) {
    const bool counts_objects =
        is_one_of(wanted.first, {"pods", "persistentvolumeclaims"}) || wanted.first.starts_with("count/");
    return wanted.second * nodes + (is_beside && counts_objects ? 1 : 0) > limits[wanted.first];
  });
}

// The message of the newest.
std::string event_about(const Json& events, std::initializer_list<std::string_view> reasons) {
  std::string message;
  for (const Json& event : events) {
    if (is_one_of(text_at(event, "reason"), reasons)) message = printable(text_at(event, "message"));
  }
  return message;
}

std::string why_unplaced(const Json& pod) {
  const Json& placed = find_in(field(pod, "status/conditions"), "type", "PodScheduled");
  return text_at(placed, "status") == "False" ? printable(text_at(placed, "message")) : "";
}

bool waits_for_claim(const Sighting& seen) {
  return text_at(seen.claim, "status/phase") == "Pending" &&
         contains_any(why_unplaced(seen.pod), {"PersistentVolumeClaim", "persistent volumes", "VolumeBinding"});
}

Wait wait_for_node(const std::string& message, const Json& events) {
  constexpr std::string_view kOfPreemption = " preemption: ";
  const auto cut = std::min(message.find(kOfPreemption), message.size());
  const std::string why = replace_all(message.substr(0, cut), " no new claims to deallocate,", "");
  if (contains(why, "persistentvolumeclaim \"") && contains(why, "not found"))
    return {kHopeless, why, "Create that claim, or name another."};
  if (const std::string growth = event_about(events, {"TriggeredScaleUp", "Nominated"}); !growth.empty())
    return {kQueued, "the cluster adds a node: " + growth};
  // Not even an empty node would do.
  const bool fits_nowhere = contains(message, "no nodes available") ||
                            (contains(message, "is not helpful") && !contains(message.substr(cut), ","));
  if (!fits_nowhere) return {kQueued, why};
  return {kDoubtful, why,
          "Ask for less with --devices, --gpu, --cpus or --memory, or add a toleration with --pod-template. If nodes "
          "are to come, give --wait-for-capacity."};
}

Wait wait_for_container(const Json& pod, const Json& events) {
  const std::string reason = text_at(container_state(pod), "waiting/reason");
  const std::string message = printable(text_at(container_state(pod), "waiting/message"));
  if (contains(reason, "Image")) {
    const bool is_final = reason == "InvalidImageName" ||
                          contains_any(message, {"not found", "denied", "401", "403", "no match for platform"});
    return {is_final ? kHopeless : kDoubtful, "its image cannot be pulled: " + message,
            "Check --image. For a private one, name imagePullSecrets in --pod-template."};
  }
  if (contains(reason, "Error")) return {kHopeless, message, "Check --pod-template and --image."};
  if (const std::string pull = event_about(events, {"Pulling", "Pulled"}); pull.starts_with("Pulling"))
    return {kPulling, pull};
  for (const Json& first : field(pod, "status/initContainerStatuses")) {
    const bool has_begun = field(first, "state").contains("running") || field(first, "restartCount") > 0;
    if (has_begun && field(first, "ready") != true)
      return {kStarting, fmt::format("its init container {} is not through", printable(text_at(first, "name")))};
  }
  const std::string trouble = event_about(events, {"FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"});
  if (contains(trouble, "SetUp failed") && contains(trouble, "not found"))
    return {kDoubtful, trouble, "Create it, or check --pod-template."};
  return {kStarting, contains(trouble, "PVC is not bound") ? "" : trouble};
}

}  // namespace

std::string prefix_of_node(const std::string& launch, int node) { return fmt::format("{}-{}-", launch, node); }
std::string name_of_object(const Json& object) { return text_at(object, "metadata/name"); }

bool is_running(const Json& pod) { return container_state(pod).contains("running") && !has_stopped(pod); }
bool is_finished(const Json& job) {
  return !failure_of(job).empty() || !condition(job, "Complete").is_null() || is_being_deleted(job);
}

Sighting sight(const Json& objects, const std::string& launch, int node) {
  const std::string prefix = prefix_of_node(launch, node);
  const auto holds_results = [](const Json& claim) {
    return !find_in(field(claim, "metadata/ownerReferences"), "kind", "Namespace").is_null();
  };
  Sighting seen;
  for (const Json& object : objects) {
    const std::string kind = text_at(object, "kind");
    const std::string name = name_of_object(object);
    if (name == launch) seen.first_job = object;
    if (!name.starts_with(prefix)) {
      seen.has_others_placed |= !field(object, "spec/nodeName").is_null();
    } else if (kind == "Job") {
      const int number = static_cast<int>(parse_number(name.substr(prefix.size() + 1)).value_or(0));
      if (number > seen.wakes) std::tie(seen.wakes, seen.job) = std::pair(number, object);
    } else if (kind == "PersistentVolumeClaim" && !is_being_deleted(object) && !holds_results(seen.claim)) {
      seen.claim = object;
    }
  }
  if (seen.wakes == 0) seen.job = seen.first_job;
  for (const Json& object : objects) {
    const std::string name = name_of_object(object);
    if (text_at(object, "kind") != "Pod" || !name.starts_with(prefix)) continue;
    const std::string job = text_in(field(object, "metadata/labels"), "job-name");
    // A queue that has suspended the Job makes another pod later, which has nothing of ours.
    const bool is_stranger =
        job == launch && holds_results(seen.claim) && !name_of_object(seen.claim).starts_with(name);
    if (is_stranger) continue;
    if (job == launch) seen.first_pod = object;
    if (seen.wakes == 0 ? job == launch : job == name_of_object(seen.job)) seen.pod = object;
  }
  return seen;
}

std::string Sighting::state() const {
  const bool has_own_files =
      !job.is_null() && find_in(field(pod, "spec/volumes"), "name", kVolume).contains("emptyDir");
  const bool is_released = is_being_deleted(pod) && claim.is_null() && !has_own_files;
  if (is_running(pod) && !is_released) return "running";
  if (!find_in(field(claim, "metadata/ownerReferences"), "kind", "Namespace").is_null()) return "stopped";
  const bool has_had_pod = !field(job, "status/failed").is_null() || !field(job, "status/succeeded").is_null();
  const bool may_start = !job.is_null() && !is_finished(job) &&
                         (pod.is_null() ? !has_had_pod : !has_stopped(pod) && !is_being_deleted(pod));
  return may_start ? "pending" : "terminated";
}

Stop why_stopped(const Sighting& seen) {
  const Json& pod = seen.first_pod;
  const std::string failure = failure_of(seen.first_job);
  if (Stop stop = stop_of_pod(pod); stop.why) return stop;
  if (failure == "DeadlineExceeded") return {{Outcome::kLimit, {"pod was ended by the deadline of its Job", kRetry}}};
  if (!pod.is_null() && !is_being_deleted(pod)) return {};
  if (field(seen.first_job, "spec/suspend") == true) return taken("was suspended by its queue");
  Stop stop{{Outcome::kCancelled, {"pod was deleted, and not through rrun", kRetry}}};
  if (!pod.is_null()) return stop;
  if (failure == "PodFailurePolicy") {
    stop = taken("was evicted or preempted, or has lost its node");
  } else if (failure != "BackoffLimitExceeded") {
    stop = {{Outcome::kLost, {"pod is gone, and the cluster no longer tells why", kRetry}}};
  }
  stop.is_guess = true;
  return stop;
}

std::string name_to_ask_about(const Sighting& seen) {
  return name_of_object(seen.pod.is_null() ? seen.job : waits_for_claim(seen) ? seen.claim : seen.pod);
}

Wait why_refused(const std::string& message, int nodes, bool is_beside) {
  const auto at = message.find("forbidden: ");
  const std::string why = printable(at == std::string::npos ? message : message.substr(at + 11));
  if (contains(why, "exceeded quota"))
    return {is_beyond_quota(why, nodes, is_beside) ? kHopeless : kQueued, why, "Ask for less, or for a higher quota."};
  if (contains_any(why, {"must specify", "per Container", "per Pod", "must be less than or equal"}))
    return {kHopeless, why, "The namespace has rules for the size of a pod. Give --cpus and --memory that fit them."};
  return {kHopeless, why, "Check --pod-template, which is a part of a Pod with `metadata` and `spec`."};
}

Wait why_waiting(const Sighting& seen, const Json& events, int nodes, bool is_beside) {
  if (field(seen.job, "spec/suspend") == true || !field(seen.pod, "spec/schedulingGates").empty())
    return {kQueued, "its queue has not admitted it"};
  if (seen.pod.is_null()) {
    const std::string refusal = event_about(events, {"FailedCreate"});
    return contains_any(refusal, {"forbidden", "invalid", "denied"}) ? why_refused(refusal, nodes, is_beside)
                                                                     : Wait{kStarting, refusal};
  }
  if (waits_for_claim(seen)) {
    const std::string trouble = event_about(events, {"ProvisioningFailed", "FailedBinding"});
    if (trouble.empty()) return {kStarting, "its volume is being made"};
    return {kDoubtful, "its claim gets no volume: " + trouble,
            "Give a smaller --disk, or name a storageClassName in --pod-template."};
  }
  if (const std::string refusal = event_about(events, {"FailedBinding"});
      seen.claim.is_null() && contains(refusal, "forbidden"))
    return why_refused(refusal, nodes, is_beside);
  const std::string unplaced = why_unplaced(seen.pod);
  return unplaced.empty() ? wait_for_container(seen.pod, events) : wait_for_node(unplaced, events);
}

}  // namespace rrun::kube
