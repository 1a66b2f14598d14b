#include "ledger/lifecycle.hpp"

#include <algorithm>

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

bool fits(const Lifecycle& life, LifecycleEvent::Kind kind) {
  switch (kind) {
    case kStartSent:
    case kAborted: return life.stage == Stage::kPreparing;
    case kStartMissed: return life.stage == Stage::kStarting;
    case kQueued: return life.stage == Stage::kStarting || life.stage == Stage::kRunning;
    case kJobStarted: return life.stage == Stage::kStarting || life.queued;
    case kJobEnded: return life.stage == Stage::kRunning;
    case kParked: return life.stage > Stage::kPreparing && life.stage < Stage::kCollected;
    case kReached:
    case kMachineLost:
    case kRelaunched:
    case kDiscarded: return life.stage < Stage::kCollected;
    case kCollected: return life.stage == Stage::kEnded;
    case kReleased: return life.stage == Stage::kCollected;
    case kCleanedUp: return life.stage == Stage::kReleased;
  }
  return false;
}

void conclude(Lifecycle& life, Stage stage, Outcome outcome, const LifecycleEvent& event) {
  life.stage = stage;
  life.outcome = outcome;
  life.error = event.error;
  if (!life.ended_at) life.ended_at = event.at;
}

}  // namespace

Lifecycle after(Lifecycle life, const LifecycleEvent& event) {
  if (!fits(life, event.kind)) return life;
  const bool job_is_over = life.parked || life.stage == Stage::kEnded;
  life.parked = event.kind == kParked;
  life.queued = event.kind == kQueued || (life.queued && event.kind == kReached);
  if (event.kind == kMachineLost || event.kind == kDiscarded) life.results_lost = life.stage != Stage::kPreparing;
  switch (event.kind) {
    case kStartSent: life.stage = Stage::kStarting; break;
    case kStartMissed: life.stage = Stage::kPreparing; break;
    case kQueued:
      life.stage = Stage::kRunning;
      if (life.started_at && !life.interrupted_at) life.interrupted_at = event.at;
      break;
    case kJobStarted:
      life.stage = Stage::kRunning;
      if (!life.started_at) life.started_at = event.at;
      if (life.interrupted_at) life.between_attempts += std::max<Seconds>(event.at - *life.interrupted_at, 0s);
      life.interrupted_at.reset();
      break;
    case kRelaunched:
      if (life.started_at && !life.interrupted_at) life.interrupted_at = event.at;
      life = {.created_at = life.created_at,
              .started_at = life.started_at,
              .interrupted_at = life.interrupted_at,
              .between_attempts = life.between_attempts};
      break;
    case kJobEnded:
      conclude(life, Stage::kEnded, event.outcome, event);
      life.job_exit_code = event.job_exit_code;
      break;
    case kAborted: conclude(life, Stage::kCollected, event.outcome, event); break;
    case kMachineLost: conclude(life, Stage::kCollected, std::max(event.outcome, Outcome::kLost), event); break;
    case kDiscarded:
      conclude(life, Stage::kCollected, job_is_over ? Outcome::kLost : Outcome::kCancelled, event);
      break;
    case kCollected: life.stage = Stage::kCollected; break;
    case kReleased:
      life.stage = Stage::kReleased;
      life.released_at = event.at;
      break;
    case kCleanedUp: life.stage = Stage::kSettled; break;
    case kParked:
    case kReached: break;
  }
  return life;
}

std::string state_name(const Lifecycle& life) {
  if (life.parked) return "parked";
  if (life.queued) return "queued";
  if (life.stage < Stage::kCollected) return life.stage < Stage::kRunning ? "starting" : "running";
  switch (life.outcome) {
    case Outcome::kSucceeded: return "succeeded";
    case Outcome::kCancelled: return life.was_stopped_early() ? "stopped" : "cancelled";
    case Outcome::kLimit: return "limit";
    case Outcome::kLost: return "lost";
    case Outcome::kElsewhere: return "elsewhere";
    case Outcome::kUnknown: return "unknown";
    default: return "failed";
  }
}

std::optional<int> exit_code(const Lifecycle& life) {
  switch (life.outcome) {
    case Outcome::kNone: return std::nullopt;
    case Outcome::kCancelled: return kExitCancelled;
    case Outcome::kLimit: return kExitLimit;
    case Outcome::kLost:
    case Outcome::kElsewhere:
    case Outcome::kUnknown: return kExitFailure;
    default: return life.job_exit_code.value_or(kExitFailure);
  }
}

Durations durations(const Lifecycle& life, Instant now) {
  // Some of these moments come from another machine's clock, so their order is enforced.
  const Instant last = std::max(life.released_at.value_or(now), life.created_at);
  const Instant ended = std::clamp(life.ended_at.value_or(last), life.created_at, last);
  const Instant started = std::clamp(life.started_at.value_or(ended), life.created_at, ended);
  const Instant ran_until = std::clamp(life.interrupted_at.value_or(ended), started, ended);
  const Seconds execution = std::max<Seconds>(ran_until - started - life.between_attempts, 0s);
  return {ended - life.created_at - execution, execution, last - ended, last - life.created_at};
}

}  // namespace rrun
