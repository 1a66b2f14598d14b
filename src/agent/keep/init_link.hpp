#pragma once

#include <optional>

#include "agent/state/run_folder.hpp"
#include "base/process.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// The keeper's line to `init`, which runs bare, in a container of its own, or in a workspace's.
class InitLink {
 public:
  // Starts it, and sends it the job.
  InitLink(const RunFolder& folder, const wire::Start& start);

  // What to wait on, or -1 once it has nothing more to say.
  [[nodiscard]] int source() const { return is_open_ ? socket_.get() : -1; }
  void read_complaints();
  [[nodiscard]] const std::string& complaints() const { return complaints_; }

  void tell_to_stop();
  bool has_ended() { return process_ ? process_->wait_for(0s).has_value() : !is_open_; }

 private:
  Fd socket_;  // its stdin and its stderr
  bool is_open_ = true;
  std::string complaints_;
  std::optional<Process> process_;
};

}  // namespace rrun::agent
