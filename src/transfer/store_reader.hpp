#pragma once

#include "ledger/home.hpp"
#include "ledger/records.hpp"
#include "store/stored_run.hpp"

namespace rrun {

// With the credentials that `cloud` names. `action` completes "cannot ...".
void run_s3_as(const CloudOptions& cloud, Words arguments, const std::string& action, const CancelCheck& cancel_check);

// Copies what a machine has written to --store.
class StoreReader {
 public:
  StoreReader(RunRecord run, CancelCheck cancel_check)
      : run_(std::move(run)), url_(run_.job.store + "/" + run_.id), cancel_check_(std::move(cancel_check)) {}

  // Nothing if the machine has not made its first pass.
  std::optional<StoredRun> state();

  // Those of earlier attempts are here already, unless nothing is.
  void copy_logs(const RunFiles& files, int last_attempt);

  // For a job that has ended, fails unless all that `stored` lists is here afterwards.
  void copy_results(const RunFiles& files, const StoredRun& stored);

  // Only these files of its results.
  void copy_some(const RunFiles& files, const Manifest& entries);

 private:
  void s3(const Words& arguments);

  RunRecord run_;
  std::string url_;
  CancelCheck cancel_check_;
};

}  // namespace rrun
