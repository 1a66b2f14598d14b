// The wait for a pod.

#include "base/process.hpp"
#include "base/units.hpp"
#include "target/kube/pod_machine.hpp"

namespace rrun::kube {
namespace {

// In which an autoscaler says that it adds a node.
constexpr Seconds kPatienceWithDoubt = 40s;
constexpr Seconds kLongestPull = 1h;

bool is_under_controller() { return environment_value(in_pod::kLogin).has_value(); }

Error ended_before_running(const Kubectl& kubectl, const Sighting& seen) {
  for (const Json& first : field(seen.pod, "status/initContainerStatuses")) {
    const Json& status = field(first, "state/terminated/exitCode");
    if (!status.is_number() || status == 0 || why_stopped(seen).why) continue;
    const std::string name = text_at(first, "name");
    const Finished log = kubectl.try_to({"logs", "--tail=5", "--container=" + name, "pod/" + name_of_object(seen.pod)});
    return Error(fmt::format("the pod's init container {} ended with status {}: {}", printable(name),
                             to_json_text(status), last_lines(log.output, 5)),
                 "Check --pod-template.");
  }
  const Json& ending = field(seen.pod, "status/containerStatuses/0/state/terminated");
  const Stop stop = why_stopped(seen);
  std::string why = printable(text_at(ending, "message") + text_at(seen.pod, "status/message"));
  if (stop.why) why = "the " + stop.why.message;
  if (why.empty()) why = "it ended with status " + to_json_text(field(ending, "exitCode"));
  return Error(
      "the pod did not start: " + why,
      stop.why ? "Launch it again." : "rrun needs an image with sh, date and sleep, for the node's kind of processor.");
}

}  // namespace

struct PodMachine::Waiting {
  Instant began_at = now();
  Instant renewed_at = now();
  Instant doubted_since = kNever;
  Instant placed_since = kNever;
  Instant stuck_since = kNever;
  Instant others_placed_since = kNever;
  std::string why;
};

void PodMachine::note_queue(const std::string& why) {
  context_.ledger.update_run(context_.run_id, [&](RunRecord& run) {
    run.life.queued = !why.empty() && run.life.stage == Stage::kPreparing;
    run.queue.job = "Job " + own_.name;
    run.queue.why = why;
  });
}

// Throws if there is no use in waiting.
void PodMachine::weigh(const Sighting& seen, Waiting& waiting) {
  using enum Wait::Kind;
  const Job job = current_run().job;
  const bool is_first = own_.job == own_.name;
  const Wait wait = why_waiting(seen, kubectl_.events_of(name_to_ask_about(seen)), is_first ? machine_.plan.nodes : 1,
                                is_under_controller());
  const auto note_start = [](Instant& since, bool holds) { since = holds ? std::min(since, now()) : kNever; };
  const bool is_placed = !field(seen.pod, "spec/nodeName").is_null();
  note_start(waiting.doubted_since, wait.kind == kDoubtful);
  note_start(waiting.placed_since, is_placed);
  note_start(waiting.stuck_since, is_placed && wait.kind != kPulling);
  note_start(waiting.others_placed_since, is_first && seen.has_others_placed && !is_placed);
  if (wait.kind == kHopeless || now() > waiting.doubted_since + std::max(kPatienceWithDoubt, job.wait_for_capacity))
    throw Error("the pod cannot start: " + wait.why, wait.cure);
  if (now() > waiting.others_placed_since + job.boot_timeout) {
    throw Error(fmt::format("the other nodes have held their devices for {}, and this one still waits: {}",
                            format_duration(job.boot_timeout), wait.why),
                "Try when the cluster has more room, or allow more with --boot-timeout.");
  }
  if (now() >
      std::min(waiting.stuck_since + job.boot_timeout, waiting.placed_since + std::max(job.boot_timeout, kLongestPull)))
    throw Error("the pod has its node, but does not start: " + wait.why,
                "If that is just slow, allow more with --boot-timeout.");
  if (std::exchange(waiting.why, wait.why) != wait.why && !wait.why.empty()) {
    context_.note("The pod waits: " + wait.why);
    note_queue(wait.kind == kQueued ? wait.why : "");
  }
  if (now() < waiting.renewed_at + job.boot_timeout / 4) return;
  waiting.renewed_at = now();
  kubectl_.patch("job/" + own_.job, deadline_at(now() + first_deadline(job)));
}

// A Job that has ended still counts against a quota, so those of this launch make way.
void PodMachine::create_job(const Json& manifest) {
  for (std::string told;; pause(2s, context_.cancel_check)) {
    const Finished call = kubectl_.try_to_create(manifest, false);
    if (call.ok() || contains(call.errors, "(AlreadyExists)")) return told.empty() ? void() : note_queue("");
    if (!contains(call.errors, "exceeded quota")) throw explain_failure(kubectl_.place(), call);
    const Wait wait = why_refused(std::string(trim(call.errors)), 1, is_under_controller());
    if (wait.kind == Wait::Kind::kHopeless) throw Error("the cluster refuses the Job: " + wait.why, wait.cure);
    for (const Json& object : kubectl_.list(selector())) {
      if (text_at(object, "kind") == "Job" && is_finished(object))
        kubectl_.run({"delete", "--ignore-not-found", "--wait=false", "job/" + name_of_object(object)});
    }
    if (std::exchange(told, wait.why) != wait.why) context_.note("The Job waits: " + wait.why);
    note_queue(wait.why);
    own_.job_asked_at = now();
    if (own_.job == own_.name) machine_.budget_from = now();
    save();
  }
}

void PodMachine::wait_until_running() {
  const auto is_ours = [this](const Json& pod) {
    return name_of_object(pod).starts_with(prefix_of_node(own_.name, machine_.node)) &&
           text_in(field(pod, "metadata/labels"), "job-name") == own_.job && is_running(pod);
  };
  Waiting waiting;
  Json pod;
  while ((pod = kubectl_.wait_for_pod(selector(), now() < waiting.began_at + 1min ? 3s : 10s, is_ours)).is_null()) {
    if (own_.job == own_.name) machine_.budget_from = now();
    const Sighting seen = look();
    if (is_running(pod = seen.pod)) break;
    if (machine_.instance.is_ended() || name_of_object(seen.job) != own_.job || is_finished(seen.job))
      throw ended_before_running(kubectl_, seen);
    weigh(seen, waiting);
  }
  take_running(pod);
  if (!waiting.why.empty() || current_run().life.queued) note_queue("");
}

}  // namespace rrun::kube
