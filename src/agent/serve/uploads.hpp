#pragma once

#include <optional>

#include "agent/state/run_folder.hpp"
#include "agent/state/run_state.hpp"
#include "sync/batch.hpp"
#include "sync/chunks.hpp"
#include "sync/replica.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// One connection's side of uploads: an offer, then batches, then the seal.
class Uploads {
 public:
  explicit Uploads(RunFolder folder) : folder_(std::move(folder)), state_file_(folder_) {}

  // Nothing until the offer is complete.
  std::optional<Needs> take(const wire::Upload& offer);
  void take(const Batch& batch);
  wire::Compared compare(const wire::Compare& request);
  wire::Sealed seal();

 private:
  Needs reconcile(const wire::Upload& offer, bool may_install);
  void while_uploader(const std::function<void()>& write);

  RunFolder folder_;
  RunStateFile state_file_;
  std::uint64_t uploader_ = 0;
  Manifest offered_;
  Manifest untouched_;
  Chunks older_chunks_;  // of the file that was last compared
  std::optional<Replica> replica_;
  bool may_follow_start_ = false;
};

}  // namespace rrun::agent
