#pragma once

#include "history.hpp"

namespace rrun::sim {

// Holds what the ledger and the laptop's folders say against what really happened. Each check throws `Broken`.
class Promises {
 public:
  Promises(World& world, const Story& story);

  void note_worst_bill(std::optional<double> usd) { worst_bill_ += usd.value_or(kForever.count()); }
  void note_cancel() { was_cancelled_ = true; }
  // Only a cap spans all starts of a dev machine.
  void note_resume() { worst_bill_ = story_.limits.max_cost.value_or(2 * worst_bill_); }

  void check_while_away();
  void check_at_the_end();

 private:
  struct Attempt {
    const Instance* instance;
    const RemoteRun* remote;
  };
  using Attempts = std::vector<Attempt>;

  std::vector<RunRecord> all_runs();
  [[nodiscard]] Attempts attempts_of(const RunRecord& run) const;
  [[nodiscard]] bool has_only(std::initializer_list<Fault::Kind> kinds) const;
  void remember_results();
  void check_machines();
  void check_bill(const std::vector<RunRecord>& runs);
  void check_results(const RunRecord& run, const Attempts& attempts) const;
  void check_state(const RunRecord& run, const Attempts& attempts) const;

  World& world_;
  const Story& story_;
  double worst_bill_ = 0;
  bool was_cancelled_ = false;
  std::set<fs::path> arrived_;
};

}  // namespace rrun::sim
