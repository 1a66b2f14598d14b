#include "agent/slurm/verdict.hpp"

#include <fmt/format.h>

namespace rrun::agent::slurm {
namespace {

using wire::Ending;

constexpr const char* kGoOn = "`rrun retry` launches it again with the files that it has written.";

std::string_view of_last_try(std::string_view log) {
  const auto at = log.rfind(kTryBegins);
  return at == std::string_view::npos ? log : log.substr(at + kTryBegins.size());
}

struct Cause {
  Ending ending;
  std::string detail;
  std::string cure;
};

Cause cause_of(const Progress& progress, const std::string& job, const std::string& state, const std::string& said) {
  if (state == "DEADLINE")
    return {Ending::kTimeLimit, fmt::format("{} cannot end before its --deadline", job),
            "Give a later one, or a shorter --max-time."};
  if (state == "TIMEOUT") {
    return {Ending::kTimeLimit, fmt::format("{} has reached its time limit", job),
            fmt::format("With a --max-time beyond that limit, it goes on in a further job. {}", kGoOn)};
  }
  if (state.starts_with("CANCELLED")) {
    const auto by = state.find(" by ");
    return {Ending::kCancelled,
            fmt::format("{} was cancelled{}, and not through rrun", job,
                        by == std::string::npos ? "" : " by user " + printable(state.substr(by + 4))),
            fmt::format("If that was not you, ask the cluster's administrators why. {}", kGoOn)};
  }
  if (is_setback(state)) {
    return {Ending::kInterrupted, fmt::format("{}, and {} does not start again", describe_setback(state), job),
            fmt::format("{} {}", kGoOn, state == "PREEMPTED" ? "Another --partition may not be preempted." : "")};
  }
  if (progress.tries == 0 && !state.empty()) {
    return {
        Ending::kCouldNotRun, fmt::format("{} has ended as {} before rrun's agent had started{}", job, state, said),
        "Check that the compute nodes can see --remote-dir, and have the same kind of processor as the login node."};
  }
  if (progress.tries == 0) {
    return {Ending::kInterrupted,
            fmt::format("{} has left the queue without starting, and Slurm no longer tells why{}", job, said),
            "It may have been cancelled, or the compute nodes cannot see --remote-dir. Launch it again."};
  }
  return {Ending::kInterrupted,
          fmt::format("{} has ended{}, and its node {} has not said why{}", job, state.empty() ? "" : " as " + state,
                      progress.node, said),
          fmt::format("The node may have failed. {}", kGoOn)};
}

}  // namespace

std::string state_in_log(std::string_view log) {
  const std::string_view text = of_last_try(log);
  if (contains(text, "DUE TO TIME LIMIT")) return "TIMEOUT";
  if (contains(text, "DUE TO PREEMPTION")) return "PREEMPTED";
  if (contains(text, "DUE TO NODE FAILURE")) return "NODE_FAIL";
  if (contains(text, "DUE TO JOB REQUEUE")) return "REQUEUED";
  for (const std::string& line : split(text, '\n')) {
    if (contains(line, "*** JOB ") && contains(line, " CANCELLED AT ")) return "CANCELLED";
  }
  return {};
}

bool is_setback(std::string_view state) {
  return is_one_of(state, {"PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "REQUEUED"});
}

std::string describe_setback(std::string_view state) {
  return state == "PREEMPTED"  ? "the job was preempted"
         : state == "REQUEUED" ? "the job was put back in the queue"
                               : "a node of the job has failed";
}

bool is_final_state(std::string_view state) {
  return is_one_of(state, {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY", "PREEMPTED",
                           "NODE_FAIL", "BOOT_FAIL"});
}

bool is_hopeless(std::string_view reason) {
  return is_one_of(reason, {"PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints",
                            "InvalidAccount", "InvalidQOS", "AccountNotAllowed", "QOSNotAllowed"}) ||
         (contains(reason, "Max") && contains_any(reason, {"PerJob", "PerNode"})) || reason.starts_with("QOSMin");
}

wire::JobStatus end_by_slurm(const Progress& progress, const std::string& job_id, std::string state,
                             std::string_view log) {
  // To Slurm a job that has saved and left in good time has merely ended.
  if (const std::string logged = progress.is_out_of_time && !progress.goes_on ? "TIMEOUT"
                                 : !progress.stopped_as.empty()               ? progress.stopped_as
                                                                              : state_in_log(log);
      !logged.empty() && (is_one_of(state, {"", "COMPLETED", "FAILED"}) || (state == "CANCELLED" && !progress.goes_on)))
    state = logged;
  wire::JobStatus job = progress.job;
  job.phase = wire::Phase::kEnded;
  job.exit_code = 0;
  job.detail.clear();
  if (progress.tries == 0) job.started_at = job.ended_at = now();
  if (progress.tries > 0 &&
      (state == "OUT_OF_MEMORY" || (!is_setback(state) && state != "TIMEOUT" && !state.starts_with("CANCELLED") &&
                                    contains_any(of_last_try(log), {"oom-kill", "oom_kill"})))) {
    job.ending = Ending::kExited;
    job.exit_code = 137;
    job.ran_out_of_memory = true;
    return job;
  }
  const std::string said = last_lines(of_last_try(log), 4).substr(0, 600);
  const Cause cause =
      cause_of(progress, "Slurm job " + job_id, state, trim(said).empty() ? "" : ":\n" + std::string(trim(said)));
  job.ending = cause.ending;
  job.detail = cause.detail;
  job.cure = trim(cause.cure);
  return job;
}

wire::JobStatus end_of_hopeless_wait(const std::string& reason) {
  wire::JobStatus job{wire::Phase::kEnded,
                      Ending::kCouldNotRun,
                      0,
                      "Slurm can never start the job: " + printable(reason),
                      now(),
                      now()};
  job.cure = contains_any(reason, {"Wall", "TimeLimit"})
                 ? "Give the longest time that you may have as --slurm-arg=--time=LIMIT. A longer --max-time then runs "
                   "as a chain of jobs."
                 : "Ask for less, or choose another --partition or --account.";
  return job;
}

}  // namespace rrun::agent::slurm
