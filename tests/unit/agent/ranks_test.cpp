#include "agent/ranks/rank.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Binding, SharesPhysicalCoresAndNeverGivesNone) {
  agent::Cores dl1;
  for (std::size_t core = 0; core < 48; ++core) dl1.push_back({core, core + 48});
  EXPECT_EQ(agent::share_of_cores(dl1, 4, 8), agent::Cores(dl1.begin() + 24, dl1.begin() + 30));
  EXPECT_EQ(agent::share_of_cores({{0}, {1}}, 7, 8), agent::Cores{{1}});
}

}  // namespace
}  // namespace rrun
