#include "agent/keep/sampler.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <system_error>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

constexpr Seconds kShortestInterval = 1s;  // for the first two minutes
constexpr Seconds kLongestInterval = 15s;  // from half an hour on
constexpr Seconds kToolPatience = 20s;

// The numbers after `label` in a file of /proc.
std::vector<double> numbers_after(const std::string& text, std::string_view label) {
  std::vector<double> numbers;
  const auto at = text.find(label);
  if (at == std::string::npos) return numbers;
  for (const std::string& word : split(text.substr(at, text.find('\n', at) - at), ' ')) {
    if (const auto number = parse_number(word)) numbers.push_back(*number);
  }
  return numbers;
}

struct CpuTicks {
  double working = 0;
  double all = 0;
};

CpuTicks read_cpu_ticks() {
  std::vector<double> ticks = numbers_after(try_read_file("/proc/stat", kMiB).value_or(""), "cpu ");
  ticks.resize(8);  // user, nice, system, idle, iowait, irq, softirq, steal
  const double working = ticks[0] + ticks[1] + ticks[2] + ticks[5] + ticks[6];
  return {working, working + ticks[3] + ticks[4] + ticks[7]};
}

double percent_between(const CpuTicks& before, const CpuTicks& after) {
  const double share = (after.working - before.working) / std::max(after.all - before.all, 1.0);
  return std::round(std::clamp(share, 0.0, 1.0) * 1000) / 10;
}

void measure_memory(Sample& sample) {
  const std::string text = try_read_file("/proc/meminfo", kMiB).value_or("");
  const auto bytes_of = [&](std::string_view label) {
    const std::vector<double> numbers = numbers_after(text, label);
    return numbers.empty() ? 0 : static_cast<std::uint64_t>(numbers.front()) * kKiB;
  };
  sample.memory_total_bytes = bytes_of("MemTotal:");
  sample.memory_used_bytes = sample.memory_total_bytes - std::min(bytes_of("MemAvailable:"), sample.memory_total_bytes);
}

// As df counts: without the blocks that only root may use, so that 100 % is where writes fail.
void measure_disk(Sample& sample, const fs::path& folder) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  if (error) return;
  sample.disk_used_bytes = space.capacity - space.free;
  sample.disk_total_bytes = sample.disk_used_bytes + space.available;
}

}  // namespace

Sampler::Sampler(fs::path file, fs::path disk_folder, std::string vendor_id, std::vector<int> job_devices)
    : file_(std::move(file)),
      disk_folder_(std::move(disk_folder)),
      vendor_id_(std::move(vendor_id)),
      job_devices_(std::move(job_devices)) {
  try {
    thread_ = std::thread([this] { sample_until_stopped(); });
  } catch (const std::system_error&) {
    // The job runs unmeasured.
  }
}

Sampler::~Sampler() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  stopping_.notify_one();
  if (thread_.joinable()) thread_.join();
}

std::optional<Instant> Sampler::devices_last_seen_idle_since() const {
  const std::scoped_lock lock(mutex_);
  return idle_since_;
}

bool Sampler::is_stopped_within(Seconds patience) {
  std::unique_lock lock(mutex_);
  return stopping_.wait_for(lock, patience, [this] { return stopped_; });
}

void Sampler::sample_until_stopped() try {
  const Instant started_at = now();
  Instant sampled_at = started_at;
  CpuTicks ticks = read_cpu_ticks();
  while (!is_stopped_within(std::clamp((now() - started_at) / 120, kShortestInterval, kLongestInterval))) {
    Sample sample;
    sample.devices = ask_devices();
    sample.job_devices = job_devices_;
    sample.time = Instant(std::chrono::round<std::chrono::milliseconds>(now().time_since_epoch()));
    sample.seconds = std::chrono::round<std::chrono::milliseconds>(std::max<Seconds>(sample.time - sampled_at, 0s));
    sampled_at = sample.time;
    const CpuTicks ticks_before = std::exchange(ticks, read_cpu_ticks());
    sample.cpu_percent = percent_between(ticks_before, ticks);
    sample.cpus = static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
    measure_memory(sample);
    measure_disk(sample, disk_folder_);
    note_idleness(sample);
    append_line(sample);
  }
} catch (const std::exception&) {
  // Stopped inside a tool, or out of memory. What is no longer measured must not pass for idle.
  note_idleness({});
}

std::vector<DeviceUsage> Sampler::ask_devices() try {
  return measure_devices(vendor_id_, [this](const Words& tool) {
    return run_to_end({tool}, kToolPatience, [this] {
      if (is_stopped_within(0s)) throw Cancelled();
    });
  });
} catch (const Error&) {
  return {};  // the job may have taken all processes or descriptors for a moment
}

void Sampler::note_idleness(const Sample& sample) {
  const auto idle = std::ranges::count_if(
      sample.devices, [&](const DeviceUsage& device) { return sample.is_of_job(device) && device.is_idle(); });
  const bool all_idle = idle > 0 && idle == std::ssize(job_devices_);
  const std::scoped_lock lock(mutex_);
  idle_since_ = all_idle ? std::optional(idle_since_.value_or(sample.time)) : std::nullopt;
}

void Sampler::append_line(const Sample& sample) {
  const std::string line = (last_line_torn_ ? "\n" : "") + sample_line(sample) + "\n";
  const Fd file = try_open_file(file_, O_WRONLY | O_CREAT | O_APPEND);
  const ssize_t written = ::write(file.get(), line.data(), line.size());
  if (written > 0) last_line_torn_ = written < std::ssize(line);
}

}  // namespace rrun::agent
