#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "ledger/lifecycle.hpp"
#include "supervise/session/policy.hpp"
#include "support.hpp"

namespace rrun {
namespace {

using Kind = LifecycleEvent::Kind;

// Any fact at any time, as crashes and concurrent commands may bring them, with a lean towards those that advance.
LifecycleEvent any_fact(Stage stage) {
  const std::array advancing = {Kind::kStartSent, Kind::kJobStarted, Kind::kJobEnded, Kind::kCollected,
                                Kind::kReleased,  Kind::kCleanedUp,  Kind::kCleanedUp};
  const auto any_kind = rc::gen::resize(100, rc::gen::inRange(0, static_cast<int>(Kind::kCleanedUp) + 1));
  const Kind kind =
      *rc::gen::arbitrary<bool>() ? advancing.at(static_cast<std::size_t>(stage)) : static_cast<Kind>(*any_kind);
  return {.kind = kind,
          .outcome = *rc::gen::element(Outcome::kFailed, Outcome::kCancelled, Outcome::kLimit),
          .at = Instant(Seconds(*rc::gen::inRange(0, 1000)))};
}

RC_GTEST_PROP(Lifecycle, AMachineIsReleasedOnlyWhenNothingOnItIsWanted, ()) {
  Lifecycle life;
  bool job_may_have_run = false;
  bool results_accounted_for = false;
  for (int step = 0; step < 30; ++step) {
    const LifecycleEvent event = any_fact(life.stage);
    const Lifecycle before = std::exchange(life, after(life, event));
    if (life.stage == Stage::kStarting) job_may_have_run = true;
    if (event.kind == Kind::kStartMissed && before.stage == Stage::kStarting) job_may_have_run = false;
    if (event.kind == Kind::kRelaunched && before.stage < Stage::kCollected)
      job_may_have_run = false;  // on the new one
    results_accounted_for = results_accounted_for ||
                            (event.kind == Kind::kCollected && before.stage == Stage::kEnded) ||
                            event.kind == Kind::kMachineLost || event.kind == Kind::kDiscarded;
    for (const SupervisorMode mode : {SupervisorMode::kFull, SupervisorMode::kCleanUpOnly}) {
      const Step next = next_step(life.stage, mode);
      if (next == Step::kRelease || next == Step::kAbandon) RC_ASSERT(!job_may_have_run || results_accounted_for);
      if (next == Step::kStart) RC_ASSERT(!job_may_have_run && mode == SupervisorMode::kFull);
    }
  }
}

RC_GTEST_PROP(Lifecycle, RepeatsChangeNothingAndAConclusionStands, ()) {
  Lifecycle life;
  for (int step = 0; step < 30; ++step) {
    const LifecycleEvent event = any_fact(life.stage);
    const Lifecycle before = std::exchange(life, after(life, event));
    RC_ASSERT(after(life, event) == life);
    RC_ASSERT(life.stage >= before.stage || event.kind == Kind::kStartMissed || event.kind == Kind::kRelaunched);
    if (before.stage >= Stage::kCollected) RC_ASSERT(state_name(life) == state_name(before));
    if (life.stage >= Stage::kCollected) RC_ASSERT(exit_code(life).has_value() && !life.parked);
    const Durations took = durations(life, Instant(500s));
    RC_ASSERT(took.startup >= 0s && took.execution >= 0s && took.termination >= 0s);
    RC_ASSERT(took.startup + took.execution + took.termination == took.total);
  }
}

TEST(Lifecycle, TheWaitBetweenAttemptsIsNoRunningTime) {
  const Instant start(1000h);
  Lifecycle life{.created_at = start};
  const auto happen = [&](LifecycleEvent::Kind kind, Seconds since_start) {
    life = after(life, {.kind = kind, .at = start + since_start});
  };
  happen(LifecycleEvent::Kind::kStartSent, 0h);
  happen(LifecycleEvent::Kind::kJobStarted, 1h);
  happen(LifecycleEvent::Kind::kRelaunched, 3h);
  EXPECT_EQ(durations(life, start + 20h).execution, 2h);
  happen(LifecycleEvent::Kind::kStartSent, 24h);
  happen(LifecycleEvent::Kind::kJobStarted, 24h);
  const Durations took = durations(life, start + 25h);
  EXPECT_EQ((std::vector{took.startup, took.execution, took.total}), (std::vector<Seconds>{22h, 3h, 25h}));
}

TEST(Lifecycle, TimeInAQueueIsNoRunningTime) {
  const Instant start(1000h);
  Lifecycle life = after({.created_at = start}, {Kind::kStartSent});
  for (const auto& [kind, at] : {std::pair(Kind::kQueued, 0h), {Kind::kJobStarted, 5h}, {Kind::kQueued, 7h}})
    life = after(life, {.kind = kind, .at = start + at});
  EXPECT_EQ(state_name(life), "queued");
  EXPECT_EQ(durations(life, start + 20h).execution, 2h);
  life = after(life, {.kind = Kind::kJobStarted, .at = start + 24h});
  EXPECT_EQ(state_name(life), "running");
  EXPECT_EQ(durations(life, start + 25h).execution, 3h);
}

}  // namespace
}  // namespace rrun
