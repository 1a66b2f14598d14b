#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "agent/state/run_folder.hpp"
#include "base/fd.hpp"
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

// Carries one of the job's streams from a named pipe to a file. On a full disk it holds bytes back; it drops none.
class Spool {
 public:
  Spool(const fs::path& pipe, const fs::path& file);

  // What to wait on, or -1 while no more can be held.
  [[nodiscard]] int source() const;

  // Moves what is there. True if there may be more.
  bool pump();

  // After the job's end. False if some output could not be written.
  bool finish();

 private:
  Fd pipe_;
  Fd file_;
  std::string held_;
  std::uint64_t written_ = 0;
  std::uint64_t reserved_ = 0;
};

}  // namespace rrun::agent
