#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "ledger/home.hpp"

namespace rrun {

// One line of a run's events.jsonl. The supervisor reports; whoever follows decides how to show it.
struct Event {
  std::string type;   // begin, progress, end, note or warning
  std::string phase;  // launch, connect, upload, pull, run, collect or release
  std::string message;
  Instant time;
  Seconds seconds{0};  // end: how long the phase took
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  std::string unit;  // progress: bytes or steps

  // How much output came before, so that both can be shown in order.
  std::uint64_t stdout_bytes = 0;
  std::uint64_t stderr_bytes = 0;

  std::optional<int> node;  // set by the reader, if the run has several
};

std::optional<Event> parse_event(std::string_view line);

// Any thread may report. A failure to write is ignored: the run matters more than its story.
class EventLog {
 public:
  explicit EventLog(RunFiles files) : files_(std::move(files)) {}

  void begin(const std::string& phase, const std::string& message);
  void progress(std::uint64_t done, std::uint64_t total, const std::string& unit);
  void end(const std::string& message);
  void note(const std::string& message) { write({.type = "note", .message = message}); }
  void warn(const std::string& message) { write({.type = "warning", .message = message}); }

  // Of the phases that have ended since this was made.
  [[nodiscard]] const std::map<std::string, Seconds>& time_by_phase() const { return time_by_phase_; }

 private:
  void write(Event event);

  RunFiles files_;
  std::string phase_;
  std::map<std::string, Seconds> time_by_phase_;
  Instant began_at_;
  Instant next_progress_at_;
  std::mutex mutex_;
};

}  // namespace rrun
