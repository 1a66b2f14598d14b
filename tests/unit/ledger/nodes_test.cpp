#include "ledger/nodes.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Nodes, TheEarliestFailedRankIsTheCauseAndTheSlowestNodeSetsTheStage) {
  const auto failed = [](int node, int status, Stage stage, Seconds at) {
    RunRecord run{.life = {.stage = stage, .outcome = Outcome::kFailed, .job_exit_code = status},
                  .node = {.number = node}};
    run.failure.rank = node;
    run.failure.rank_failed_at = Instant(at);
    return run;
  };
  const RunRecord whole = combine_nodes({failed(0, 1, Stage::kSettled, 2s), failed(1, 7, Stage::kCollected, 1s)});
  EXPECT_EQ(exit_code(whole.life), 7);
  EXPECT_EQ(whole.failure.rank, 1);
  EXPECT_EQ(whole.life.stage, Stage::kCollected);
}

}  // namespace
}  // namespace rrun
