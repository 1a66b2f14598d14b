#pragma once

#include <map>
#include <set>

#include "agent/os/threads.hpp"
#include "agent/state/run_folder.hpp"
#include "agent/state/run_state.hpp"
#include "sync/results.hpp"
#include "sync/two_way.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Copies logs and results to S3 while the job runs, and at its end. See store/stored_run.hpp.
class StoreWriter {
 public:
  StoreWriter(RunFolder folder, const wire::Start& start);

  // Starts a pass when one is due. Never waits.
  void poll();

  // Why the last pass failed. Empty if it did not.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  // The last pass, during which `meanwhile` is called. Returns what went wrong, if anything did.
  std::string finish(const wire::JobStatus& end, const CancelCheck& meanwhile);

 private:
  using LogSizes = std::map<std::string, std::uint64_t>;

  void start_pass(const std::optional<RunState>& final_state);
  void pass(const RunState& state);
  void share_record(const wire::JobStatus& job, const CancelCheck& cancel_check) const;
  std::string outcome_of_pass();
  Manifest send_news(Listing& listing, const RunState& state);
  void send_to_own_places(const Manifest& spares);
  void add_file(const Entry& entry, const fs::path& place, bool may_change);
  [[nodiscard]] bool is_sound(const Entry& entry, const fs::path& place) const;
  LogSizes add_logs(const RunState& state);
  void forget_deleted(const Listing& listing, const RunState& state);
  void remove_unlisted();
  void send_outbox();
  void send_state(const RunState& state, const Words& unfinished = {});
  bool try_to_remove(const std::string& key);
  void s3(const Words& arguments);

  RunFolder folder_;
  std::string url_;
  std::string record_;
  Instant next_sharing_at_;
  Words checkpoints_;
  Seconds interval_;
  Instant next_pass_at_;
  FilesByPath stored_;        // what `state` lists
  FilesByPath may_be_there_;  // also from passes that were cut short
  std::set<std::string> spares_;
  bool has_used_spares_ = false;
  bool is_state_unsure_ = false;  // sending it has failed, and may yet have taken effect
  LogSizes log_sizes_;
  std::set<std::string> logs_in_parts_;
  std::string problem_;
  CancelCheck cancel_check_;  // of the pass
  std::optional<Background<void>> pass_;
  std::optional<Background<void>> sharing_;
};

}  // namespace rrun::agent
