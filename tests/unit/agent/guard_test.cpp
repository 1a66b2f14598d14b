#include "agent/state/guard.hpp"
#include "support.hpp"

namespace rrun::agent {
namespace {

constexpr Instant kStart{1000s};

RunState state_in(wire::Phase phase) {
  return {.terms = {.guarded = true,
                    .boot_timeout = 15min,
                    .hold = 5min,
                    .max_time = 2h,
                    .start_within = 1h,
                    .stop_within = 3h,
                    .power_off_within = 4h},
          .terms_at = kStart,
          .client_seen_at = kStart,
          .job = {.phase = phase, .started_at = kStart + 10min, .ended_at = kStart + 20min}};
}

TEST(Collector, KeepsItsTurnWhileItIsHeardFrom) {
  RunState state = state_in(wire::Phase::kEnded);
  const auto after = [&](const wire::CollectorWish& wish, Seconds at) {
    give_charge(state, wish, kStart + at);
    return state.collector;
  };
  EXPECT_EQ(after({"first"}, 0s), "first");
  EXPECT_EQ(after({"launcher", true}, 29s), "first");
  EXPECT_EQ(after({""}, 31s), "first");
  EXPECT_EQ(after({"second", false, true}, 31s), "second");
  EXPECT_EQ(after({"launcher", true}, 1h), "second");
  EXPECT_EQ(after({.computer = "launcher", .has_woken = true}, 1h), "launcher");
}

TEST(Collector, IsTheLauncherIfThatReturnsWhileTheJobRuns) {
  RunState state = state_in(wire::Phase::kRunning);
  give_charge(state, {"visitor"}, kStart);
  give_charge(state, {"launcher", true}, kStart);
  EXPECT_EQ(state.collector, "launcher");
}

TEST(Terms, OfAnOlderRevisionAreIgnored) {
  const RunState state{.revision = 2};
  EXPECT_FALSE(takes_terms(state, {.revision = 1}));
  EXPECT_TRUE(takes_terms(state, {.revision = 2}));
  EXPECT_FALSE(takes_terms(state, {.revision = 3, .keeps_terms = true}));
}

TEST(Deadline, BeforeTheJobItFollowsTheClientUpToABound) {
  RunState state = state_in(wire::Phase::kWaiting);
  EXPECT_EQ(power_off_time(state, kStart + 10min), kStart + 15min);
  state.client_seen_at = kStart + 59min;
  EXPECT_EQ(power_off_time(state, kStart + 59min), kStart + 1h + 15s);
}

TEST(Deadline, WhileTheJobRunsItStaysAheadButNeverPassesTheTerms) {
  EXPECT_EQ(power_off_time(state_in(wire::Phase::kRunning), kStart + 1h), kStart + 65min);
  EXPECT_EQ(power_off_time(state_in(wire::Phase::kRunning), kStart + 239min), kStart + 4h);
}

TEST(Deadline, AfterTheJobItHoldsFromTheEndOrTheLastContact) {
  RunState state = state_in(wire::Phase::kEnded);
  EXPECT_EQ(power_off_time(state, kStart + 24min), kStart + 25min);
  state.client_seen_at = kStart + 24min;
  EXPECT_EQ(power_off_time(state, kStart + 24min), kStart + 29min);
}

TEST(Deadline, TheEarlierLimitStopsTheJob) {
  RunState state = state_in(wire::Phase::kRunning);
  EXPECT_EQ(stop_time(state).at, kStart + 130min);
  EXPECT_EQ(stop_time(state).reason, wire::Ending::kTimeLimit);
  state.terms.stop_within = 1h;
  EXPECT_EQ(stop_time(state).reason, wire::Ending::kCostLimit);
}

}  // namespace
}  // namespace rrun::agent
