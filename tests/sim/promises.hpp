#pragma once

#include "history.hpp"

namespace rrun::sim {

// Holds what the ledger and the laptop's folders say against what really happened. Each check throws `Broken`.
class Promises {
 public:
  Promises(World& world, const Story& story);

  void note_worst_bill(std::optional<double> usd) { worst_bill_ += usd.value_or(kForever.count()); }
  void note_extension() {
    raised_by_ += 1;
    note_worst_bill(story_.limits.max_cost ? std::optional(1.0) : std::nullopt);
  }
  void note_cancel() { was_cancelled_ = true; }
  // Only a cap spans all starts of a dev machine.
  void note_resume() { worst_bill_ = story_.limits.max_cost.value_or(2 * worst_bill_) + raised_by_; }

  void check_while_away();
  void check_at_the_end();

 private:
  struct Attempt {
    const Instance* instance;
    const RemoteRun* remote;
  };
  using Attempts = std::vector<Attempt>;

  // A run as one of the user's computers knows it.
  struct Known : RunRecord {
    Ledger* ledger;
  };

  static std::vector<Known> all_runs(Computer& computer);
  [[nodiscard]] const std::multiset<Fault::Kind>& faults_that_count() const;
  [[nodiscard]] bool has_lost_a_controller() const;
  [[nodiscard]] Attempts attempts_of(const RunRecord& run) const;
  [[nodiscard]] bool has_only(std::initializer_list<Fault::Kind> kinds) const;
  void remember_results();
  void check_machines();
  void check_bill(const std::vector<Known>& runs);
  static std::string first_lack(const Known& run, const RemoteRun& remote, bool is_only_attempt);
  void check_results(const std::vector<Known>& views, const Attempts& attempts) const;
  void check_work_is_done(const std::vector<Known>& runs) const;
  [[nodiscard]] bool has_succeeded_somewhere(const std::string& name) const;
  void check_files_arrived(const RunRecord& run, const wire::JobStatus& exited) const;
  void check_state(const RunRecord& run, const Attempts& attempts) const;

  World& world_;
  const Story& story_;
  double worst_bill_ = 0;
  double raised_by_ = 0;
  bool was_cancelled_ = false;
  std::set<fs::path> arrived_;
};

}  // namespace rrun::sim
