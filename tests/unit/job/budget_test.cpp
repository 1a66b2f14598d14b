#include "job/budget.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Budget, ACapLeavesTimeToStopCollectAndPowerOff) {
  const Budget budget = plan_budget({.limits = {24h, 10.0}}, 10.0, 0);
  EXPECT_TRUE(budget.capped);
  EXPECT_EQ(budget.power_off_by, 1h - 90s);
  EXPECT_NEAR(budget.stop_by.count(), 3600 - 90 - 360 - 30, 1e-6);
  EXPECT_EQ(budget.worst_cost, 10.0);
}

TEST(Budget, EveryPhaseHasABoundWithoutACap) {
  const Budget budget = plan_budget({.limits = {2h}}, 1.0, 0);
  EXPECT_EQ(budget.start_by, 1h);
  EXPECT_EQ(budget.power_off_by, 3h + 30s + 5min + 30min);
  EXPECT_NEAR(budget.worst_cost.value_or(0), 3.6167, 1e-3);
  EXPECT_EQ(plan_budget({}, 1.0, 0).worst_cost, std::nullopt);
}

TEST(Budget, RefusesACapThatCannotBeKept) {
  EXPECT_TRUE(fails_with("at least 60 s", [] { plan_budget({.limits = {24h, 0.5}}, 55.0, 0); }));
  EXPECT_TRUE(fails_with("is unknown", [] { plan_budget({.limits = {24h, 50.0}}, std::nullopt, 0); }));
  EXPECT_TRUE(fails_with("--grace", [] { plan_budget({.limits = {24h, 2.0}, .grace = 10min}, 55.0, 0); }));
}

}  // namespace
}  // namespace rrun
