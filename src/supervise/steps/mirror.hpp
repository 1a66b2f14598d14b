#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <set>

#include "supervise/session/session.hpp"
#include "transfer/copy_results.hpp"
#include "transfer/dev_sync.hpp"

namespace rrun {

// Copies results out of a running job, for --mirror and `fetch`, and keeps a dev machine's folder in step. It has a
// thread and a connection of its own, so that a large checkpoint does not hold up the job's output.
class Mirror {
 public:
  explicit Mirror(Session& session) : session_(session), interval_(session.job().mirror) {
    const MachinePlan plan = session.machine_record().plan;
    const bool may_vanish =
        plan.ends_at < kNever || (plan.spot && session.traits().is_container && session.run().is_launched_here());
    if (!is_finite(interval_) && !session.job().declines_mirror && may_vanish) interval_ = kDefaultMirror;
    if (session.traits().is_queued) interval_ = std::max<Seconds>(interval_, 3s);  // the disk is everybody's
    next_pass_at_ = now() + interval_;
  }
  ~Mirror() { abandoned_ = true; }

  // Starts a pass when one is due, and reports one that has finished. Never waits.
  void poll();

  [[nodiscard]] Seconds time_until_due() const { return pass_.valid() ? 0s : next_pass_at_ - now(); }

  // From now on one pass follows another.
  void hurry() {
    interval_ = std::min<Seconds>(interval_, 1s);
    next_pass_at_ = std::min(next_pass_at_, now() + interval_);
  }

  // Lets a pass that is under way finish, so that what it has copied is not lost.
  void finish_pass();

 private:
  Copied copy(std::unique_ptr<Transport> transport, const RunRecord& run);
  void name_waiting_files(const Words& busy);

  Session& session_;
  Seconds interval_;
  Instant began_at_;
  Instant next_pass_at_;
  int answering_ = 0;
  Problem last_problem_;
  std::set<std::string> named_as_waiting_;
  std::optional<DevSync> dev_sync_;
  std::atomic<bool> abandoned_ = false;
  std::optional<AgentLink> link_;
  std::future<Copied> pass_;  // last, so that the thread ends before the fields above do
};

}  // namespace rrun
