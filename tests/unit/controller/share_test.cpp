#include "controller/share.hpp"

#include "support.hpp"

namespace rrun {
namespace {

TEST(ControllersShare, OutlastsTheWorkByAnHour) {
  const double share = share_for_controller(100, 0.05, 4, {Job()});
  EXPECT_NEAR(share / 0.05, (100 - share) / 4 + 1, 1e-9);
}

TEST(ControllersShare, IsMostOfTheCapIfTheWorkIsCheaperThanTheController) {
  EXPECT_NEAR(share_for_controller(1, 0.05, 0.01, {Job()}), 5.05 / 6, 1e-9);
}

TEST(ControllersTime, CoversEveryAttemptOfEveryJob) {
  const Job job{.limits = {3h}, .grace = 0s, .retries = 1, .wait_for_capacity = 30min};
  EXPECT_EQ(time_for_controller({job, job}), 17h);
  EXPECT_EQ(time_for_controller({job, Job()}), kForever);
}

}  // namespace
}  // namespace rrun
