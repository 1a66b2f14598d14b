#pragma once

// A run's state machine: pure, and the only code that decides when a machine may be given up.

#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/time.hpp"

namespace rrun {

inline constexpr int kExitLimit = 124;
inline constexpr int kExitFailure = 125;
inline constexpr int kExitCancelled = 130;

// Stored by number: add to the end only.
enum class Stage {
  kPreparing,  // the job has certainly not started
  kStarting,   // it may have
  kRunning,
  kEnded,      // its status and all its output are here; its files are not
  kCollected,  // the machine holds nothing that is wanted
  kReleased,   // the machine bills no more
  kSettled,    // nothing of the run is left anywhere else
};
enum class Outcome {
  kNone,
  kSucceeded,
  kFailed,
  kCancelled,
  kLimit,
  kLost,
  kElsewhere,  // another computer has the run and its results
  kUnknown,    // one may have, and nothing can tell any more
};

inline bool is_known_only_elsewhere(Outcome outcome) { return outcome >= Outcome::kElsewhere; }

struct Problem {
  std::string message;
  std::string cure;

  explicit operator bool() const { return !message.empty(); }
  bool operator==(const Problem&) const = default;
};

inline void throw_if_set(const Problem& problem) {
  if (problem) throw Error(problem.message, problem.cure);
}

struct Lifecycle {
  Stage stage = Stage::kPreparing;
  Outcome outcome = Outcome::kNone;
  std::optional<int> job_exit_code;
  Problem error;              // why the outcome is not the job's own doing
  bool parked = false;        // the results wait on a machine that nothing attends to
  bool queued = false;        // it is `kRunning` in that a scheduler has it, but it waits for its nodes
  bool results_lost = false;  // the machine went before they were collected
  Instant created_at;
  std::optional<Instant> started_at;
  std::optional<Instant> ended_at;
  std::optional<Instant> released_at;
  std::optional<Instant> interrupted_at;  // the end of the last attempt, until the next has started
  Seconds between_attempts{0};
  std::string why_behind;  // --stop-early has asked for its end

  [[nodiscard]] bool was_stopped_early() const {
    return outcome == Outcome::kCancelled && !why_behind.empty() && !results_lost;
  }
  // There is nothing to run again.
  [[nodiscard]] bool has_done_its_part() const { return outcome == Outcome::kSucceeded || was_stopped_early(); }

  bool operator==(const Lifecycle&) const = default;
};

struct LifecycleEvent {
  enum class Kind {
    kStartSent,
    kStartMissed,  // the machine says that the job has not started
    kQueued,
    kJobStarted,
    kJobEnded,
    kAborted,  // given up before the job started
    kMachineLost,
    kRelaunched,  // its machine is gone, and it starts again on another
    kDiscarded,   // by `rrun down`
    kParked,
    kReached,
    kCollected,
    kReleased,
    kCleanedUp,
  };

  Kind kind;
  Outcome outcome = Outcome::kNone;
  Problem error;
  std::optional<int> job_exit_code;
  Instant at = now();
};

// A fact that does not fit the stage changes nothing: it is late, or a repeat after a crash.
Lifecycle after(Lifecycle life, const LifecycleEvent& event);

// starting, queued, running, parked, succeeded, failed, cancelled, stopped, limit, lost, elsewhere or unknown
std::string state_name(const Lifecycle& life);

// What `rrun` exits with for this run, once it has an outcome.
std::optional<int> exit_code(const Lifecycle& life);

struct Durations {
  Seconds startup;  // of every attempt, with the wait for it
  Seconds execution;
  Seconds termination;
  Seconds total;
};
Durations durations(const Lifecycle& life, Instant now);

}  // namespace rrun
