#include "accel/allocation.hpp"
#include "accel/tool_output.hpp"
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
  cards[0] = {.index = 0, .module = 2, .busy = true, .users = {{41, "python -m ipykernel"}}, .claimed_by = {"other"}};
  EXPECT_EQ(allocate(vendor_by_id("gaudi"), cards, {}).waiting_for, Words{"other"});
  cards[0].claimed_by.clear();
  EXPECT_TRUE(fails_with("device 0 is held by pid 41 'python -m ipykernel'", [&] { modules_for(cards, {}); }));
}

}  // namespace
}  // namespace rrun
