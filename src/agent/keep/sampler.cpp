#include "agent/keep/sampler.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <system_error>

#include "accel/usage.hpp"
#include "agent/os/control_group.hpp"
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

CpuTicks read_cpu_ticks(int granted_cpus) {
  constexpr Seconds kTick = 10ms;
  if (const auto used = granted_cpus > 0 ? control_group::processor_time() : std::nullopt)
    return {*used / kTick, granted_cpus * (now().time_since_epoch() / kTick)};
  std::vector<double> ticks = numbers_after(read_if_any("/proc/stat", kMiB), "cpu ");
  ticks.resize(8);  // user, nice, system, idle, iowait, irq, softirq, steal
  const double working = ticks[0] + ticks[1] + ticks[2] + ticks[5] + ticks[6];
  return {working, working + ticks[3] + ticks[4] + ticks[7]};
}

double percent_between(const CpuTicks& before, const CpuTicks& after) {
  const double share = (after.working - before.working) / std::max(after.all - before.all, 1.0);
  return std::round(std::clamp(share, 0.0, 1.0) * 1000) / 10;
}

void measure_memory(Sample& sample) {
  const std::string text = read_if_any("/proc/meminfo", kMiB);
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

// When it was last read or written; long ago if it is missing.
Instant last_use_of(const fs::path& path) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  const Instant written = to_instant(status.st_mtim);
  return S_ISCHR(status.st_mode) ? std::max(to_instant(status.st_atim), written) : written;
}

Instant last_use_by_guests(const RunFolder& holder) {
  Instant last;
  for (const auto& item : fs::directory_iterator(holder.root.parent_path())) {
    const RunFolder guest{item.path()};
    if (guest.root == holder.root) continue;
    if (file_lock::is_held(guest.keeper_lock())) return now();
    last = std::max(last, last_use_of(guest.state_file()));  // written every second while its client is there
  }
  return std::max(last, last_use_of(holder.root.parent_path()));
}

bool has_working_device(const wire::Start& start) {
  const auto usage = measure_devices(start.vendor, [](const Words& tool) { return run_to_end({tool}, 10s); });
  return std::ranges::any_of(usage, [&](auto& each) { return each.is_working() && has(start.devices, each.index); });
}

// The job itself reports on what runs inside its container. Logins to an instance are outside it.
Instant last_use_by_people(const RunFolder& folder, const wire::Start& start, const RunState& state,
                           const Sampler& sampler) {
  Instant last = std::max(last_use_of(folder.activity()), sampler.devices_last_seen_idle_since().value_or(Instant()));
  std::error_code none;
  for (const auto& terminal :
       state.terms.may_install ? fs::directory_iterator("/dev/pts", none) : fs::directory_iterator()) {
    if (terminal.path().filename() != "ptmx") last = std::max(last, last_use_of(terminal));
  }
  if (now() < last + state.terms.idle_timeout || start.devices.empty() || !has_working_device(start)) return last;
  note_activity(folder);
  return now();
}

}  // namespace

Sampler::Sampler(fs::path file, fs::path disk_folder, std::string vendor_id, std::vector<int> job_devices,
                 int granted_cpus)
    : file_(std::move(file)),
      disk_folder_(std::move(disk_folder)),
      vendor_id_(std::move(vendor_id)),
      job_devices_(std::move(job_devices)),
      granted_cpus_(granted_cpus) {
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { sample_until(stop); });
  } catch (const std::system_error&) {
    // The job runs unmeasured.
  }
}

std::optional<Instant> Sampler::devices_last_seen_idle_since() const {
  const std::scoped_lock lock(mutex_);
  return idle_since_;
}

void Sampler::sample_until(const std::stop_token& stop) try {
  const Instant started_at = now();
  Instant sampled_at = started_at;
  CpuTicks ticks = read_cpu_ticks(granted_cpus_);
  while (!stops_within(stop, std::clamp((now() - started_at) / 120, kShortestInterval, kLongestInterval))) {
    Sample sample;
    sample.devices = ask_devices(stop);
    sample.job_devices = job_devices_;
    sample.time = Instant(std::chrono::round<std::chrono::milliseconds>(now().time_since_epoch()));
    sample.seconds = std::chrono::round<std::chrono::milliseconds>(std::max<Seconds>(sample.time - sampled_at, 0s));
    sampled_at = sample.time;
    const CpuTicks ticks_before = std::exchange(ticks, read_cpu_ticks(granted_cpus_));
    sample.cpu_percent = percent_between(ticks_before, ticks);
    sample.cpus = granted_cpus_ > 0 ? granted_cpus_ : static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
    measure_memory(sample);
    if (const auto own = granted_cpus_ > 0 ? control_group::memory(sample.memory_total_bytes) : std::nullopt)
      std::tie(sample.memory_used_bytes, sample.memory_total_bytes) = std::pair(own->used, own->limit);
    measure_disk(sample, disk_folder_);
    note_idleness(sample);
    append_line(sample);
  }
} catch (const std::exception&) {
  // Stopped inside a tool, or out of memory. What is no longer measured must not pass for idle.
  note_idleness({});
}

std::vector<DeviceUsage> Sampler::ask_devices(const std::stop_token& stop) try {
  return measure_devices(vendor_id_, [&stop](const Words& tool) {
    return run_to_end({tool}, kToolPatience, [&stop] {
      if (stop.stop_requested()) throw Cancelled();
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

std::optional<Instant> idle_since(const RunFolder& folder, const wire::Start& start, const RunState& state,
                                  const Sampler& sampler) {
  if (!path_exists(folder.job_pid())) return std::nullopt;  // --setup is still running
  const std::optional<Instant> since = start.role == wire::Role::kJob ? sampler.devices_last_seen_idle_since()
                                       : start.role == wire::Role::kDev
                                           ? last_use_by_people(folder, start, state, sampler)
                                           : last_use_by_guests(folder);
  return since ? std::optional(std::max(*since, last_use_of(folder.job_pid()))) : std::nullopt;
}

Seconds processor_time_since_boot() {
  const std::vector<double> used = numbers_after(read_if_any("/sys/fs/cgroup/cpu.stat", kMiB), "usage_usec ");
  return Seconds(used.empty() ? 0 : used.front() / 1e6);
}

void note_activity(const RunFolder& folder) {
  const Fd file = try_open_file(folder.activity(), O_WRONLY | O_CREAT);
  ::fchmod(file.get(), 0666);
  ::futimens(file.get(), nullptr);
}

}  // namespace rrun::agent
