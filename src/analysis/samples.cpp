#include "analysis/samples.hpp"

#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun {

void for_each_sample(const fs::path& file, const std::function<void(const Sample&)>& take) {
  for_each_line(file, [&](std::string_view line) {
    if (const auto sample = parse_sample(line)) take(*sample);
  });
}

std::optional<Sample> newest_sample(const fs::path& file) {
  for (Words lines = split(read_end_of(file, 64 * kKiB), '\n'); !lines.empty(); lines.pop_back()) {
    if (auto sample = parse_sample(lines.back())) return sample;
  }
  return std::nullopt;
}

void UsageTotals::add(const Sample& sample) {
  sampled += sample.seconds;
  bool is_working = false;
  bool is_measured = false;
  for (const DeviceUsage& device : sample.devices) {
    DeviceTotals& totals = devices[device.index];
    totals.is_of_job = totals.is_of_job || sample.is_of_job(device);
    totals.was_used = totals.was_used || device.is_working() || device.is_loaded();
    if (!device.busy_percent) continue;
    totals.measured += sample.seconds;
    totals.at_full_load += sample.seconds * *device.busy_percent / 100;
    if (device.is_idle()) totals.idle += sample.seconds;
    is_measured = is_measured || sample.is_of_job(device);
    is_working = is_working || (sample.is_of_job(device) && device.is_working());
  }
  if (is_working) {
    saw_work = true;
    after_last_work = 0s;
  } else if (is_measured) {
    (saw_work ? after_last_work : before_first_work) += sample.seconds;
  }
}

UsageTotals usage_totals(const fs::path& file) {
  UsageTotals totals;
  for_each_sample(file, [&](const Sample& sample) { totals.add(sample); });
  return totals;
}

}  // namespace rrun
