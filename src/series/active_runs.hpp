#pragma once

#include <map>
#include <set>

#include "control/follower.hpp"
#include "control/launch.hpp"
#include "ledger/events.hpp"
#include "series/resting_runs.hpp"

namespace rrun {

// Before a member runs again, since what its last try has left would pass for results of the next.
void withdraw_results(Ledger& ledger, const std::string& series_id, const Member& member);

// Then the cause is one that every further run would meet, such as a full disk.
inline constexpr int kMostTroublesInARow = 3;

// The runs that a series has under way, and what all sweeps and pipelines do with them.
class ActiveRuns {
 public:
  ActiveRuns(Ledger& ledger, const std::string& series_id, Words notify);

  [[nodiscard]] const RunRecord& series() const { return series_; }
  Ledger& ledger() { return ledger_; }
  EventLog& events() { return events_; }
  [[nodiscard]] bool is_cancelled() const { return is_cancelled_; }

  // Looks at each again, starts missing supervisors and passes a cancel on. Returns those that have ended or stalled
  // since.
  std::vector<RunRecord> refresh();

  // Also follows the runs that something else has entered into the ledger.
  void take_in_others();

  // Whether another computer has collected one of them.
  [[nodiscard]] bool is_taken_elsewhere() const { return is_taken_elsewhere_; }

  // Oldest first.
  [[nodiscard]] const std::vector<RunRecord>& live() const { return live_; }
  [[nodiscard]] bool is_live(const std::string& run_id) const {
    return followers_.contains(run_id) || resting_.contains(run_id);
  }
  // These are live too, but not among those above.
  [[nodiscard]] bool has_resting() const { return !resting_.empty(); }

  // Until the next look, which comes sooner while things are moving.
  void rest();

  // One run's trouble halts no other. It is said at once, and ends the series' supervisor when all else is done.
  [[nodiscard]] const std::vector<RunRecord>& stalled() const { return stalled_; }
  void note_trouble(const std::string& name, const Error& error);
  [[nodiscard]] bool is_troubled() const { return static_cast<bool>(trouble_); }
  [[nodiscard]] int troubles_in_a_row() const { return troubles_in_a_row_; }
  void throw_if_troubled() const { throw_if_set(trouble_); }

  // What is left of the cap, with each live machine counted at its whole share. Nothing if there is none.
  std::optional<double> money_left();

  // What the members that start from now on get from earlier stages: the results of those runs, and NAME=VALUE.
  void carry_on_from(Words earlier_runs, Words variables);

  // With no machine yet.
  LaunchPlan plan_for(const Member& member);

  void start(LaunchPlan& plan, Member* member);

  // On a machine of its own. If too little of the cap is left for one, skips the member and returns false.
  bool start_within_cap(LaunchPlan& plan, Member& member);
  // Hands these, which are alike but for their arguments, to a scheduler together.
  void submit(std::vector<std::pair<LaunchPlan, Member>> members);
  // One does so at a time.
  [[nodiscard]] bool is_submitting() const;
  void skip(Member& member, Outcome outcome, const Problem& why);

 private:
  Follower& follow(const RunRecord& run);
  void show_setbacks();
  void share_connections();

  Ledger& ledger_;
  RunRecord series_;
  EventLog events_;
  Words notify_;
  Words earlier_runs_;
  Words variables_;
  std::vector<RunRecord> live_;
  std::map<std::string, Follower> followers_;
  RestingRuns resting_{ledger_, series_.id, !notify_.empty()};
  std::vector<RunRecord> stalled_;
  Problem trouble_;  // the first
  int troubles_in_a_row_ = 0;
  std::set<std::string> warnings_;
  std::set<std::string> known_;
  std::set<std::string> submitters_;  // which are followed whether or not there is room, until they are queued
  bool is_taken_elsewhere_ = false;
  Bell bell_{ledger_.home().run(series_.id).root};
  Vigil vigil_;
  Instant rested_at_;
  bool is_cancelled_ = false;
};

}  // namespace rrun
