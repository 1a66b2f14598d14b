#pragma once

#include <list>

#include "agent/os/threads.hpp"
#include "agent/state/run_state.hpp"
#include "notice/notice.hpp"

namespace rrun::agent {

// The machine's part of --notify. Nothing here fails, or keeps the job waiting.
class Notifier {
 public:
  // Takes the URLs out of `start`, which goes on to the job.
  Notifier(RunFolder folder, wire::Start& start);

  // While the job runs.
  void poll(const RunState& state);
  void tell_of_divergence(const RunState& state);  // and once more as it ends

  // Once its end is on record. Returns when a supervisor has taken over, or there is nothing more to tell.
  void stay_after_end();

  // In place of that, where there is no time to stay. `of_series` is how the sweep or pipeline has ended with this job,
  // if it has. False if no hook has taken it.
  [[nodiscard]] bool tell_of_end(const RunState& state, const std::optional<wire::JobStatus>& of_series) const;
  [[nodiscard]] bool is_wanted() const { return !order_.urls.empty() && !order_.is_guest; }

 private:
  [[nodiscard]] Notice notice_of(const RunState& state) const;
  [[nodiscard]] Notice ending_of(const RunState& state) const;
  [[nodiscard]] Notice power_off_of(const RunState& state) const;
  bool post(Notice notice) const;                // NOLINT(modernize-use-nodiscard): few care if it arrives
  bool tell_what_is_due(const RunState& state);  // false if nothing more can become so
  void post_meanwhile(const Notice& notice);

  RunFolder folder_;
  wire::Notify order_;
  Variables environment_;
  Instant began_at_ = now();
  bool has_told_of_reclaim_ = false;
  bool has_told_of_divergence_ = false;
  bool has_told_of_end_ = false;
  Instant told_of_limit_at_;  // the moment at which that limit was to strike
  std::list<Background<void>> posts_;
};

}  // namespace rrun::agent
