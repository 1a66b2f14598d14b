#include "analysis/samples.hpp"
#include "support.hpp"

namespace rrun {
namespace {

Sample ten_seconds_at(std::optional<double> own_load) {
  Sample sample{.seconds = 10s, .job_devices = {0}};
  sample.devices = {{0, own_load}, {1, 100}};
  return sample;
}

TEST(Samples, TotalsKeepTheWaitBeforeAndAfterTheJobsOwnWorkApart) {
  const TemporaryFolder folder;
  std::string lines = "{\"torn\n[]\n";
  for (const double load : {0, 0, 50, 0, 100, 0}) lines += sample_line(ten_seconds_at(load)) + "\n";
  put_file(folder.path() / "samples", lines + sample_line(ten_seconds_at(std::nullopt)) + "\n{\"time\": 1");
  const UsageTotals totals = usage_totals(folder.path() / "samples");
  EXPECT_EQ(totals.sampled, 70s);
  EXPECT_EQ(totals.before_first_work, 20s);
  EXPECT_EQ(totals.after_last_work, 10s);
  EXPECT_EQ(totals.devices.at(0).measured, 60s);
  EXPECT_EQ(totals.devices.at(0).idle, 40s);
  EXPECT_EQ(totals.devices.at(0).at_full_load, 15s);
  EXPECT_FALSE(totals.devices.at(1).is_of_job);
  EXPECT_FALSE(newest_sample(folder.path() / "samples").value().devices.at(0).busy_percent);
}

}  // namespace
}  // namespace rrun
