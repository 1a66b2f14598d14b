#pragma once

#include "series/trials.hpp"

namespace rrun {

// Gets the machines that a sweep's trials share, each with a part of the cap, and ends those that are not needed.
class Holders {
 public:
  Holders(ActiveRuns& active, Trials& trials) : active_(active), trials_(trials) {}

  [[nodiscard]] std::vector<RunRecord> live(const std::string& reuse_key = {}) const;
  [[nodiscard]] bool has_room(const RunRecord& holder, const MachineRecord& held, double share) const;
  // Among which what is left of the cap is divided. `devices` is known only for the kind at hand.
  [[nodiscard]] int machines_to_come(const std::string& reuse_key, int devices) const;

  // Each of these two is true if it has changed anything.
  bool hire(const Trial& trial);
  bool skip_if_given_up(const std::string& reuse_key);
  void dismiss_unneeded();
  void note_end(const RunRecord& holder, bool has_run_a_trial);

 private:
  [[nodiscard]] const std::string& key_of(const RunRecord& holder) const;
  [[nodiscard]] double load_of(const RunRecord& holder) const;
  [[nodiscard]] Job job_for(const Trial& first) const;

  ActiveRuns& active_;
  Ledger& ledger_ = active_.ledger();
  Trials& trials_;
  mutable std::map<std::string, std::string> reuse_keys_;  // by holder, since each takes a hash of its job
  std::set<std::string> launched_here_;
  std::set<std::string> dismissed_;
  std::set<std::string> out_of_money_;  // by reuse key
  std::map<std::string, std::pair<Outcome, Problem>> given_up_;
};

}  // namespace rrun
