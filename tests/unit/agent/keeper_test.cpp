#include <thread>

#include "agent/keep/keeper.hpp"
#include "support.hpp"

namespace rrun::agent {
namespace {

TEST(Keeper, ANewConnectionWaitsForAStartThatIsUnderWay) {
  const TemporaryFolder scratch;
  const RunFolder folder{scratch.path()};
  RunStateFile(folder).update([](RunState&) {});
  const Fd lock = file_lock::try_acquire(folder.keeper_lock());
  const std::jthread earlier_connection([&] {
    pause(100ms);
    RunStateFile(folder).update([](RunState& state) { state.job.phase = wire::Phase::kRunning; });
  });
  wait_for_start_under_way(folder);
  EXPECT_EQ(RunStateFile(folder).read().job.phase, wire::Phase::kRunning);
}

}  // namespace
}  // namespace rrun::agent
