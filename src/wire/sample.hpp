#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accel/usage.hpp"
#include "base/time.hpp"

namespace rrun {

// One look at the whole machine: a line of samples.jsonl. Users read that file, so fields are only ever added.
struct Sample {
  Instant time;        // by the machine's clock
  Seconds seconds{0};  // the stretch that it stands for: since the sample before, or the start of the job
  int cpus = 0;
  double cpu_percent = 0;  // of all of them, over that stretch
  std::uint64_t memory_used_bytes = 0;
  std::uint64_t memory_total_bytes = 0;
  std::uint64_t disk_used_bytes = 0;
  std::uint64_t disk_total_bytes = 0;
  std::vector<DeviceUsage> devices;
  std::vector<int> job_devices;  // the indices of those that the job was given

  [[nodiscard]] bool is_of_job(const DeviceUsage& device) const { return has(job_devices, device.index); }
};

std::string sample_line(const Sample& sample);  // without a newline
std::optional<Sample> parse_sample(std::string_view line);

}  // namespace rrun
