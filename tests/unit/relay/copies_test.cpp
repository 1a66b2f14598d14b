#include "relay/copies.hpp"

#include "support.hpp"

namespace rrun::relay {
namespace {

TEST(Copy, IsNoFurtherAlongThanWhatHasArrived) {
  RunRecord trial{.series_id = "sweep", .controller = {"controller", true, {Stage::kSettled}, "", "final"}};
  EXPECT_EQ(stage_of_copy(trial), Stage::kRunning);
  trial.controller.digest = "all logs are here";
  EXPECT_EQ(stage_of_copy(trial), Stage::kReleased);
  trial.controller.received = "final";
  EXPECT_EQ(stage_of_copy(trial), Stage::kSettled);
  trial.series_id.clear();
  EXPECT_EQ(stage_of_copy(trial), Stage::kEnded);
}

}  // namespace
}  // namespace rrun::relay
