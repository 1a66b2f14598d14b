#pragma once

#include <list>
#include <map>

#include "ledger/ledger.hpp"
#include "transport/agent_link.hpp"

namespace rrun {

// The members of a series that a scheduler has, and that no supervisor follows. A login node takes few connections
// from one user, so these share one for each cluster.
class RestingRuns {
 public:
  RestingRuns(Ledger& ledger, std::string series_id, bool notifies)
      : ledger_(ledger), series_id_(std::move(series_id)), notifies_(notifies) {}

  void add(const RunRecord& run);
  [[nodiscard]] bool contains(const std::string& id) const { return has(runs_, id, &Resting::id); }
  [[nodiscard]] Words ids() const { return each_of(runs_, &Resting::id); }
  [[nodiscard]] bool empty() const { return runs_.empty(); }
  void clear() { runs_.clear(); }
  void forget_those_waiting_for(const std::string& submitter_id);

  // Records which have started, if a look is due, and passes a cancel on. Never fails.
  void glance(bool cancels);

  // The first that only a supervisor can take further; or, if `any` will do, the first that is queued.
  std::optional<RunRecord> take(bool any);

 private:
  struct Resting {
    std::string id;
    std::string place;
    bool is_queued = false;
    bool is_over = false;
  };

  struct Cluster {
    std::optional<AgentLink> link;
    Instant next_look_at;
    std::size_t next = 0;  // among its runs
  };

  void look_at(Cluster& cluster, const std::vector<Resting*>& runs, bool cancels);

  Ledger& ledger_;
  std::string series_id_;
  bool notifies_;
  bool has_cancelled_ = false;
  std::list<Resting> runs_;
  std::map<std::string, Cluster> clusters_;
};

// Runs with the same one share a disk.
inline std::string place_on_cluster(const Job& job) { return job.on + " " + job.remote_dir; }

}  // namespace rrun
