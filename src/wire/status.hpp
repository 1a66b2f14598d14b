#pragma once

// The limits of a job, and how it stands.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/time.hpp"

namespace rrun::wire {

// What the machine enforces with no client. Spans, not moments, because the two clocks differ.
struct Terms {
  bool guarded = false;  // the machine has a guard, whose deadline the agent must keep moving
  Seconds boot_timeout = kForever;
  Seconds hold = kForever;
  Seconds grace = 30s;
  Seconds max_time = kForever;
  Seconds start_within = kForever;
  Seconds stop_within = kForever;
  Seconds power_off_within = kForever;
  Seconds idle_timeout = kForever;
  bool may_install = false;  // the machine is ours to format a disk on and to install programs on
  bool spot = false;
  bool client_notifies = false;  // of the job's end, as long as it is there
  bool is_queued = false;        // the machine is a cluster's login node, and a scheduler runs the job elsewhere
  bool has_typist = false;       // who waits for the echo of each key
  bool in_pod = false;           // whose first process is the guard
};

// Stored on machines by number: add to the end only.
enum class Phase { kWaiting, kRunning, kEnded };
enum class Ending {
  kExited,
  kCancelled,
  kTimeLimit,
  kCostLimit,
  kInterrupted,
  kCouldNotRun,
  kOtherNode,
  kReclaimed,
  kIdle
};

// Times are by the machine's clock.
struct JobStatus {
  Phase phase = Phase::kWaiting;
  Ending ending = Ending::kExited;
  int exit_code = 0;
  std::string detail;
  Instant started_at;
  Instant ended_at;                // while it runs: when it was last known to
  std::optional<int> failed_rank;  // the first of this node
  Instant rank_failed_at;
  bool ran_out_of_memory = false;
  Seconds processor_time{0};  // that the whole machine has used meanwhile
  std::string cure;           // with one, `detail` is the whole reason why the job has ended
  std::string why_behind;     // if it was cancelled by --stop-early on its node

  [[nodiscard]] bool has_succeeded() const {
    return phase == Phase::kEnded && ending == Ending::kExited && exit_code == 0;
  }
};

// When a quarter of the time is left, or an hour if that is less.
inline bool is_near_limit(Seconds used, Seconds left) {
  return is_finite(left) && left > 0s && left < std::min<Seconds>((used + left) / 4, 1h);
}

// What a scheduler has done with a job. To `JobStatus` it runs from the moment that it is submitted.
struct QueueStatus {
  std::string job;  // as the scheduler's users call it
  bool is_waiting = false;
  std::string why;  // it waits, in the scheduler's words
  std::optional<Instant> expected_at;
  int tries = 0;          // that have begun
  std::string why_again;  // the last one that is over was not the end
  std::string node;
  Seconds between_tries{0};
};

struct Report {
  JobStatus job;
  Instant clock;
  Seconds time_left = kForever;  // until a limit stops the job
  std::uint64_t stdout_size = 0;
  std::uint64_t stderr_size = 0;
  std::uint64_t disk_free = 0;
  std::uint64_t disk_size = 0;
  std::optional<Instant> powered_off_at;
  bool has_spot_notice = false;
  bool is_set_up = false;  // --setup is through
  std::uint64_t samples_size = 0;
  std::uint64_t marks_size = 0;  // see order_marks.hpp
  std::string store_problem;     // why the last copy to --store failed
  bool has_notified_of_end = false;
  bool is_absent = false;  // the machine has no folder of the run, yet or any more
  int revision = 0;        // of the terms in force
  std::string collector;   // see `CollectorWish`
  bool is_collected = false;
  Seconds setup_took{0};  // with --deps, once they are through
  QueueStatus queue;
  std::string disk_problem;        // why a node cannot write to the shared disk
  std::uint64_t metrics_size = 0;  // of their journal

  // In answer to `Watch`: `bytes` holds this much of stdout, of stderr and of marks, and then samples.
  std::uint64_t stdout_length = 0;
  std::uint64_t stderr_length = 0;
  std::uint64_t marks_length = 0;
  std::string bytes;
  Words warnings;        // those that have not been seen
  std::string packages;  // of the job's Python as NAME==VERSION lines, unless they have been seen
  std::string metrics;   // more of their journal; also in answer to `Glance`
};

}  // namespace rrun::wire
