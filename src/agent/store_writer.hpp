#pragma once

#include <atomic>
#include <future>
#include <map>

#include "agent/board.hpp"
#include "agent/run_folder.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Copies logs and results to S3 while the job runs, and at its end. See wire/store.hpp.
class StoreWriter {
 public:
  StoreWriter(RunFolder folder, const wire::Start& start);
  StoreWriter(const StoreWriter&) = delete;
  StoreWriter& operator=(const StoreWriter&) = delete;
  ~StoreWriter() { abandoned_ = true; }

  // Starts a pass when one is due. Never waits.
  void tend();

  // The last pass, during which `meanwhile` is called. Returns what went wrong, if anything did.
  std::string finish(const wire::JobStatus& end, const Checkpoint& meanwhile);

 private:
  void pass(const RunState& state);
  Words fill_outbox(const Manifest& entries, bool is_final);
  void remove_unlisted();
  void s3(const Words& arguments);

  RunFolder folder_;
  std::string url_;
  Seconds interval_;
  Instant next_pass_at_;
  std::map<std::string, Entry> stored_;        // what `state` lists
  std::map<std::string, Entry> may_be_there_;  // also from passes that were cut short
  std::atomic<bool> abandoned_ = false;
  std::future<void> pass_;  // last, so that the thread ends before the fields above do
};

}  // namespace rrun::agent
