#pragma once

#include "agent/slurm/records.hpp"
#include "metrics/halving.hpp"
#include "metrics/journal.hpp"

namespace rrun::agent::slurm {

// --stop-early with no client. Each trial leaves its showing in the folder of the series, and judges itself by those
// of the others. Nothing here fails: a trial that cannot tell goes on.
class Contest {
 public:
  // `heat` names the trials that are compared, of which a pipeline may have several groups.
  Contest(const JobFolder& own, const JobFolder& series, const std::string& heat, HalvingRule rule);

  // While the job runs. Returns why it is to be stopped, once it is.
  const std::string& poll();

  // Once all of its journal is on the shared disk.
  void leave(const wire::JobStatus& end);

 private:
  void publish(Showing::State state);
  void read_others();

  fs::path file_;
  HalvingRule rule_;
  JournalReader journal_;
  Showing own_;
  std::map<fs::path, Showing> others_;
  Instant began_at_ = now();
  Instant next_poll_at_;
  Instant next_comparison_at_;
  std::string why_behind_;
};

}  // namespace rrun::agent::slurm
