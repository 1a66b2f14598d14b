#pragma once

#include "agent/keep/job_view.hpp"
#include "agent/slurm/records.hpp"
#include "base/files.hpp"

namespace rrun::agent::slurm {

// A job under an ordinary keeper, in a run folder on this host's own disk whose tree is the shared one. So its pipes,
// locks and quick looks stay off the shared disk. The folder goes with this, and so does the job.
class LocalJob {
 public:
  explicit LocalJob(const RunFolder& shared);
  LocalJob(const LocalJob&) = delete;
  LocalJob& operator=(const LocalJob&) = delete;
  ~LocalJob();

  [[nodiscard]] const RunFolder& folder() const { return folder_; }

  void start(wire::Start start, const std::string& apptainer);
  void set_terms(const wire::Terms& terms);
  wire::Report report() { return view_.report(); }
  void stop() { view_.stop(); }

 private:
  RunFolder shared_;
  TemporaryFolder home_;
  RunFolder folder_;
  JobView view_;
};

// For environments, downloads and tools.
fs::path shared_cache(const RunFolder& folder, const wire::Start& start);

}  // namespace rrun::agent::slurm
