#include "accel/allocation.hpp"
#include "accel/tool_output.hpp"
#include "agent/ranks/rank.hpp"
#include "job/command.hpp"
#include "ledger/nodes.hpp"
#include "support.hpp"

namespace rrun {
namespace {

// Indices and module ids differ, as on real hosts.
Devices eight_cards() {
  Devices cards;
  for (const int module : {2, 6, 0, 7, 1, 3, 4, 5}) cards.push_back({static_cast<int>(cards.size()), module});
  return cards;
}

std::string modules_for(const Devices& cards, const DeviceWish& wish) {
  return comma_list(allocate(vendor_by_id("gaudi"), cards, wish).devices, &Device::module);
}

TEST(Allocation, GaudiTakesAlignedGroupsOfModules) {
  Devices cards = eight_cards();
  cards[2].busy = true;  // module 0
  EXPECT_EQ(modules_for(cards, {1}), "1");
  EXPECT_EQ(modules_for(cards, {2}), "2,3");
  EXPECT_EQ(modules_for(cards, {.or_what_is_free = true}), "4,5,6,7");
  EXPECT_TRUE(fails_with("1, 2, 4 or all 8", [&] { modules_for(cards, {3}); }));
}

TEST(Allocation, WaitsForRunsButNotForOtherProcesses) {
  Devices cards = eight_cards();
  cards[0] = {.index = 0, .module = 2, .busy = true, .users = {{41, "python -m ipykernel"}}, .claimed_by = "other"};
  EXPECT_EQ(allocate(vendor_by_id("gaudi"), cards, {}).waiting_for, Words{"other"});
  cards[0].claimed_by.clear();
  EXPECT_TRUE(fails_with("device 0 is held by pid 41 'python -m ipykernel'", [&] { modules_for(cards, {}); }));
}

TEST(Images, GaudiFollowsTheDriverAndTheCards) {
  const auto release = [](const std::string& driver, const std::string& card) {
    const auto choice = vendor_by_id("gaudi").choose_image({"gaudi", driver, {{.name = card}}}, "x86_64");
    return choice ? split(choice->image, '/').at(2) : "none";
  };
  EXPECT_EQ(release("1.7.0", "HL-205"), "1.7.0");
  EXPECT_EQ(release("1.15.2", "HL-225"), "1.15.3");
  EXPECT_EQ(release("1.23.0", "HL-205"), "1.21.4");
  EXPECT_EQ(release("1.1.0", "HL-205"), "none");
  EXPECT_EQ(release("", "HL-205"), "none");
}

TEST(Binding, SharesPhysicalCoresAndNeverGivesNone) {
  agent::Cores dl1;
  for (std::size_t core = 0; core < 48; ++core) dl1.push_back({core, core + 48});
  EXPECT_EQ(agent::share_of_cores(dl1, 4, 8), agent::Cores(dl1.begin() + 24, dl1.begin() + 30));
  EXPECT_EQ(agent::share_of_cores({{0}, {1}}, 7, 8), agent::Cores{{1}});
}

TEST(Launchers, AreSeenOnlyWhereTheyAreRun) {
  EXPECT_EQ(launcher_in({.command = {"python", "-u", "../gaudi_spawn.py", "train.py"}}), "gaudi_spawn.py");
  EXPECT_EQ(launcher_in({.script = "cd x && A=1 exec /opt/bin/mpirun -n 2 a"}), "mpirun");
  EXPECT_EQ(launcher_in({.script = "pip install deepspeed; python train.py --deepspeed torchrun"}), "");
}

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
