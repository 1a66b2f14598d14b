#pragma once

#include <optional>

#include "agent/slurm/local_job.hpp"
#include "agent/slurm/publisher.hpp"

namespace rrun::agent::slurm {

// Another try has the run's folder now, or the folder is gone. No `Error`, so that nothing tolerates it.
struct Superseded {};

// One try's hold on the run's folder: all that its node reads there, and tells the login node.
class Tenure {
 public:
  // `first` is how this try begins.
  Tenure(const JobFolder& folder, const RunFolder& local, Progress first);

  // Reads the orders and writes the news, each when it is due. Throws `Superseded`.
  void keep_up();

  // Tells of `progress` now. Waits for a disk that is full, for as long as that is `patience`.
  void advance_to(Progress::Step step, Seconds patience = 0s);

  [[nodiscard]] const RunState& orders() const { return orders_; }
  [[nodiscard]] bool has_written_all() const { return !publisher_.has_news(); }

  Progress progress;

 private:
  void read_orders();
  void note_open_files();
  bool write_news();

  JobFolder folder_;
  Publisher publisher_;
  std::string name_;
  RunState orders_;
  Words open_files_;
  Instant next_reading_at_;
  Instant next_news_at_;
};

}  // namespace rrun::agent::slurm
