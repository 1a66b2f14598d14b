#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/fd.hpp"
#include "wire/sample.hpp"

namespace rrun::agent {

// Appends a `Sample` to `file` for as long as it lives: first after a second, and more rarely as time passes.
// Nothing that goes wrong in here reaches the job.
class Sampler {
 public:
  Sampler(fs::path file, fs::path disk_folder, std::string vendor_id, std::vector<int> job_devices);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // Nothing if one of the job's devices is working, if it has none, or if they cannot be measured.
  [[nodiscard]] std::optional<Instant> devices_last_seen_idle_since() const;

 private:
  void sample_until_stopped();
  bool is_stopped_within(Seconds patience);
  std::vector<DeviceUsage> ask_devices();
  void note_idleness(const Sample& sample);
  void append_line(const Sample& sample);

  fs::path file_;
  fs::path disk_folder_;
  std::string vendor_id_;
  std::vector<int> job_devices_;
  bool last_line_torn_ = false;

  mutable std::mutex mutex_;
  std::condition_variable stopping_;
  bool stopped_ = false;
  std::optional<Instant> idle_since_;
  std::thread thread_;
};

}  // namespace rrun::agent
