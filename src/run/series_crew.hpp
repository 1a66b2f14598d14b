#pragma once

#include <map>

#include "run/events.hpp"
#include "run/follower.hpp"
#include "run/launch.hpp"

namespace rrun {

// The runs that a series has under way, and what all sweeps and pipelines do with them.
class Crew {
 public:
  Crew(Ledger& ledger, const std::string& series_id);

  [[nodiscard]] const RunRecord& series() const { return series_; }
  Ledger& ledger() { return ledger_; }
  EventLog& events() { return events_; }
  [[nodiscard]] bool is_cancelled() const { return is_cancelled_; }

  // Looks at each again, starts missing supervisors and passes a cancel on. Returns those that have ended since.
  std::vector<RunRecord> refresh();

  // Oldest first.
  [[nodiscard]] const std::vector<RunRecord>& live() const { return live_; }
  [[nodiscard]] bool is_live(const std::string& run_id) const { return followers_.contains(run_id); }

  // What is left of the cap, with each live machine counted at its whole share. Nothing if there is none.
  std::optional<double> money_left();

  // With no machine yet.
  LaunchPlan plan_for(const Member& member);

  void start(const LaunchPlan& plan, Member* member);
  void skip(Member& member, Outcome outcome, const Problem& why);

 private:
  Ledger& ledger_;
  RunRecord series_;
  EventLog events_;
  std::vector<RunRecord> live_;
  std::map<std::string, Follower> followers_;
  bool is_cancelled_ = false;
};

}  // namespace rrun
