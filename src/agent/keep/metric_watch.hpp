#pragma once

#include <thread>

#include "agent/state/run_folder.hpp"
#include "metrics/journal.hpp"
#include "metrics/reader.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Follows the files in which a job logs its metrics, and keeps the run's journal of them. Nothing that goes wrong in
// here reaches the job.
class MetricWatch {
 public:
  MetricWatch(RunFolder folder, const wire::Start& start);

  // Once the job has ended: reads what is left, or gives up after a while. `meanwhile` is called now and then.
  void finish(const CancelCheck& meanwhile);

 private:
  void watch_until(const std::stop_token& stop);
  bool has_reader();
  void tell();
  void append(std::string_view lines);

  RunFolder folder_;
  std::string wanted_;
  Seconds shortest_interval_;
  std::optional<MetricReader> reader_;  // from the command's start on
  JournalWriter writer_;
  std::string unwritten_;  // for lack of space
  bool has_warned_ = false;
  std::jthread thread_;  // last, so that it ends before the fields above do
};

// Just before the command starts, so that what the folder has until then does not pass for its numbers.
void mark_metric_files(const RunFolder& folder, const Manifest& present);

}  // namespace rrun::agent
