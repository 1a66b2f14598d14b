#include "agent/keep/sampler.hpp"
#include "analysis/samples.hpp"
#include "base/units.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Sampler, MeasuresThisMachineAndCallsNoAbsentDeviceIdle) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "samples";
  const agent::Sampler on_full_disk("/dev/full", "/nowhere", "none", {});
  const agent::Sampler sampler(file, folder.path(), "none", {0});
  for (const Instant give_up_at = now() + 60s; !newest_sample(file) && now() < give_up_at;) pause(20ms);
  const Sample sample = newest_sample(file).value();
  EXPECT_GE(sample.cpus, 1);
  EXPECT_GT(sample.memory_used_bytes, kMiB);
  EXPECT_GT(sample.memory_total_bytes, sample.memory_used_bytes);
  EXPECT_GT(sample.disk_total_bytes, sample.disk_used_bytes);
  EXPECT_FALSE(sampler.devices_last_seen_idle_since());
}

}  // namespace
}  // namespace rrun
