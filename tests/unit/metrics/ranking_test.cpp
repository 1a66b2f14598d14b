#include <cmath>

#include "metrics/halving.hpp"
#include "support.hpp"

namespace rrun {
namespace {

using enum Showing::State;

std::string chosen(const Words& names, const std::string& given = "") {
  const std::optional<Goal> goal = choose_goal(given, names);
  return !goal ? "" : goal->name + (goal->better > 0 ? ":max" : ":min");
}

TEST(Goal, OnlyANameThatLeavesNoDoubtIsChosen) {
  EXPECT_EQ(chosen({"frac_reward_zero_std", "loss", "reward", "reward_std"}), "reward:max");
  EXPECT_EQ(chosen({"train_acc", "val_loss", "test_acc"}), "val_loss:min");
  EXPECT_EQ(chosen({"train/epoch_loss", "validation/epoch_accuracy", "validation/epoch_loss"}),
            "validation/epoch_accuracy:max");
  EXPECT_EQ(chosen({"loss_scale", "grad_accumulation", "z_score", "aux_loss", "0/acc", "power", "epoch"}), "");
}

TEST(Goal, AGivenOneWinsOrIsMissing) {
  EXPECT_EQ(chosen({"acc", "a:b"}, "a:b:min"), "a:b:min");
  EXPECT_EQ(chosen({"eval_f1"}, "eval/f1:max"), "eval_f1:max");
  EXPECT_EQ(chosen({"acc"}, "f1:max"), "");
  for (const char* text : {"acc", ":max", "acc:up", "min"})
    EXPECT_TRUE(fails_with("less or more", [&] { parse_goal(text); }));
}

// Its value at each of so many steps, which are `cadence` apart.
Showing trial(double value, int count, Showing::State state = kRunning, const HalvingRule& rule = {"acc:max"},
              double cadence = 1) {
  Curves curves = {{"acc", {"step"}}};
  for (int number = 1; number <= count; ++number) curves["acc"].points.push_back({number * cadence - 1, value});
  Showing showing = showing_of(curves, rule);
  showing.state = state;
  return showing;
}

std::string verdict(const Showing& own, const std::vector<Showing>& others) {
  return why_behind(own, each_of(others, [](const Showing& other) { return &other; }));
}

TEST(Halving, TheBestThirdGoesOn) {
  const Showing good = trial(0.9, 30, kSucceeded);
  const Showing poor = trial(0.1, 3, kStopped);
  EXPECT_EQ(verdict(trial(0.5, 2), {good}), "");
  EXPECT_EQ(verdict(trial(0.5, 3), {good}), "at step 2 its acc was 0.5, behind 1 of 2 trials");
  EXPECT_EQ(verdict(trial(0.5, 3), {good, poor, poor}), "");
  EXPECT_EQ(verdict(trial(0.5, 9), {good, poor, poor}), "at step 8 its acc was 0.5, behind 1 of 2 trials");
  EXPECT_EQ(verdict(trial(0.9, 9), {good}), "");
  EXPECT_EQ(verdict(trial(0.5, 3, kRunning, {"acc:min"}), {trial(0.9, 30, kSucceeded, {"acc:min"})}), "");
}

TEST(Halving, ATrialThatIsBetterWithLessWorkCounts) {
  EXPECT_EQ(verdict(trial(0.5, 30), {trial(0.9, 3)}), "at step 26 its acc was 0.5, behind 1 of 2 trials");
  Showing rising = trial(0.5, 30);
  rising.rungs.back().value = 0.95;
  EXPECT_EQ(verdict(rising, {trial(0.9, 3)}), "");
  Showing late = trial(0.5, 20);
  late.last.value = 0.99;
  EXPECT_EQ(verdict(late, {trial(0.9, 3)}), "");
  Showing falling = trial(0.5, 30);
  falling.rungs.front().value = 0.95;
  EXPECT_EQ(verdict(falling, {trial(0.9, 3)}), "");
}

TEST(Halving, ATrialThatHasSucceededIsNoBetterThanItsResult) {
  Showing fallen = trial(0.9, 30, kSucceeded);
  fallen.last.value = 0.7;
  EXPECT_EQ(verdict(trial(0.8, 9), {fallen}), "");
  EXPECT_EQ(verdict(trial(0.6, 9), {fallen}), "at step 8 its acc was 0.6, behind 1 of 2 trials");
}

TEST(Halving, TrialsThatJudgeThemselvesAtOnceDoNotAllStop) {
  Showing fallen = trial(0.1, 9);
  fallen.rungs.front().value = 0.5;
  Showing sagging = trial(0.2, 9);
  sagging.rungs.front().value = 0.3;
  const Showing young = trial(0.4, 3);
  EXPECT_NE(verdict(fallen, {sagging, young}), "");
  EXPECT_NE(verdict(sagging, {fallen, young}), "");
  EXPECT_EQ(verdict(young, {fallen, sagging}), "");
}

TEST(Halving, OneAlwaysRunsToItsEnd) {
  EXPECT_EQ(verdict(trial(0.5, 9), {trial(0.9, 9, kStopped), trial(0.9, 2)}), "");
  EXPECT_EQ(verdict(trial(0.5, 30), {trial(0.9, 30, kSucceeded)}), "");  // it has nothing left to save
}

TEST(Halving, TrialsAreComparedAfterTheSameNumberOfValues) {
  EXPECT_EQ(verdict(trial(0.5, 3, kRunning, {"acc:max"}, 400), {trial(0.9, 4, kRunning, {"acc:max"}, 100)}),
            "at step 1199 its acc was 0.5, behind 1 of 2 trials");
  const HalvingRule later{"acc:max", 20};
  EXPECT_EQ(verdict(trial(0.5, 20, kRunning, later), {trial(0.9, 99, kSucceeded, later)}), "");
  EXPECT_NE(verdict(trial(0.5, 21, kRunning, later), {trial(0.9, 99, kSucceeded, later)}), "");
}

TEST(Halving, NaNIsLastAndATrainingMetricIsNotGuessedTooSoon) {
  EXPECT_EQ(verdict(trial(NAN, 3), {trial(0.1, 3)}), "at step 2 its acc was nan, behind 1 of 2 trials");
  EXPECT_EQ(verdict(trial(0.5, 3, kRunning, {}), {trial(0.9, 9, kRunning, {})}), "");
  EXPECT_NE(verdict(trial(0.5, 3, kRunning, {}), {trial(0.9, 9, kSucceeded, {})}), "");
}

}  // namespace
}  // namespace rrun
