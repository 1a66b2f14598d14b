#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "agent/state/run_folder.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// What the keeper and every connection know about a run.
struct RunState {
  wire::Terms terms;
  Instant terms_at;  // when the terms' spans began
  Instant client_seen_at;
  bool cancel_requested = false;
  std::uint64_t uploader = 0;    // counts connections, so that a stale one cannot write
  std::uint64_t connection = 0;  // counts those of supervisors, so that a stale one cannot start the job
  std::string keeper_host;
  int keeper_pid = 0;
  std::string store_problem;
  std::string diverged_loss;
  int attempt = 1;
  int revision = 0;       // of the terms
  std::string collector;  // see `wire::CollectorWish`
  Instant collector_seen_at;
  bool is_collected = false;
  wire::Role role = wire::Role::kJob;
  std::string scratch;
  bool has_spot_notice = false;
  bool has_notified_of_end = false;
  std::optional<Instant> idle_until;
  std::string image;
  std::string data;  // where the copies of inputs are, if that is not the `data_folder`
  wire::JobStatus job;
  bool has_begun_elsewhere = false;  // not stored: the command has, on a node that may have failed to save a baseline
};

// The two decisions that keep several computers apart.
bool takes_terms(const RunState& state, const wire::Hello& hello);
void give_charge(RunState& state, const wire::CollectorWish& wish, Instant now);

void take_terms(RunState& state, const wire::Hello& hello);

// A later attempt makes room for a new job, once the last has ended.
void note_attempt(RunState& state, const wire::Hello& hello);

// Keeps a `RunState` in a block; see block.hpp.
class RunStateFile {
 public:
  explicit RunStateFile(const RunFolder& folder) : path_(folder.state_file()) {}

  [[nodiscard]] RunState read() const;
  // Nothing once the run is being removed, which this does not get in the way of.
  [[nodiscard]] std::optional<RunState> read_if_any() const;

  // Changes the state under a lock, and moves the guard's deadline to suit it.
  RunState update(const std::function<void(RunState&)>& change);

 private:
  fs::path path_;
};

// For the user, who gets it beside the job's output and not inside it. Never fails.
void leave_warning(const RunFolder& folder, const std::string& text);

// How `init` tells the keeper what became of the job, since Docker's own exit statuses look like a job's.
// It is the job's exit status, or one of these.
namespace exit_status {

inline constexpr int kNotEntered = -1;
inline constexpr int kRunning = -2;
inline constexpr int kShutDown = -3;  // a signal from outside ended it

void write(const RunFolder& folder, int exit_status);
int read(const RunFolder& folder);

}  // namespace exit_status
}  // namespace rrun::agent
