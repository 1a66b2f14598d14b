#pragma once

#include "agent/keep/job_view.hpp"
#include "base/bell.hpp"
#include "wire/channel.hpp"

namespace rrun::agent {

// Answers the `Watch` requests of one connection.
class Watcher {
 public:
  Watcher(wire::Channel& channel, RunFolder folder, bool is_queued);

  wire::Report answer(wire::Watch watch, JobView& job);

 private:
  bool has_news(const wire::Watch& watch, const wire::Report& report, const JobView& job);
  void send_stdout_ahead(wire::Watch& watch, wire::Report& report, JobView& job);

  wire::Channel& channel_;
  RunFolder folder_;
  bool is_queued_;
  std::optional<Bell> bell_;
  Vigil vigil_;
  std::string last_state_;
  Instant notes_read_at_;
  Instant samples_sent_at_;
  Instant backlog_left_at_;  // by the last report
  Words warnings_;
  std::uint64_t packages_size_ = 0;
};

}  // namespace rrun::agent
