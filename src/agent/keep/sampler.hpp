#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "agent/os/threads.hpp"
#include "agent/state/run_folder.hpp"
#include "agent/state/run_state.hpp"
#include "base/fd.hpp"
#include "wire/messages.hpp"
#include "wire/sample.hpp"

namespace rrun::agent {

// Appends a `Sample` to `file` for as long as it lives: first after a second, and more rarely as time passes.
// Nothing that goes wrong in here reaches the job.
class Sampler {
 public:
  Sampler(fs::path file, fs::path disk_folder, std::string vendor_id, std::vector<int> job_devices,
          int granted_cpus = 0);

  // Nothing if one of the job's devices is working, if it has none, or if they cannot be measured.
  [[nodiscard]] std::optional<Instant> devices_last_seen_idle_since() const;

 private:
  void sample_until(const std::stop_token& stop);
  std::vector<DeviceUsage> ask_devices(const std::stop_token& stop);
  void note_idleness(const Sample& sample);
  void append_line(const Sample& sample);

  fs::path file_;
  fs::path disk_folder_;
  std::string vendor_id_;
  std::vector<int> job_devices_;
  int granted_cpus_;  // see `wire::Start`
  bool last_line_torn_ = false;

  mutable std::mutex mutex_;
  std::optional<Instant> idle_since_;
  std::jthread thread_;  // last, so that it ends before the fields above do
};

// Since when the machine has done nothing that its kind of job is there for. Nothing while it is busy.
std::optional<Instant> idle_since(const RunFolder& folder, const wire::Start& start, const RunState& state,
                                  const Sampler& sampler);

// Counts as use of a dev machine.
// That all processes together have used since the boot. Zero on a system without unified control groups.
Seconds processor_time_since_boot();

void note_activity(const RunFolder& folder);

}  // namespace rrun::agent
