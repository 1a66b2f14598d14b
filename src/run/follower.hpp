#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "ledger/ledger.hpp"
#include "run/events.hpp"
#include "run/supervisor_process.hpp"

namespace rrun {

enum class Stream { kStdout, kStderr };

// Where a follower delivers. Either may be left empty.
struct Audience {
  std::function<void(Stream, std::string_view bytes)> output;
  std::function<void(const Event&, std::string_view line)> event;
};

// Follows what a supervisor writes, and starts another if it has died. Every command that waits for a run is one.
class Follower {
 public:
  Follower(Ledger& ledger, std::string run_id, Audience audience = {});

  RunRecord run() { return ledger_.run(run_id_); }
  void set_errand(Errand errand) { errand_ = errand; }
  void take_over(SupervisorProcess supervisor, Payload payload);
  void skip_past_events();

  // Delivers all that has been written so far.
  void catch_up();

  // Throws the run's trouble if its supervisor stops short of the goal.
  RunRecord follow_until(const std::function<bool(const RunRecord&)>& goal, const Checkpoint& checkpoint);
  RunRecord follow_to(Stage stage, const Checkpoint& checkpoint);

  // Follows until nothing of the run is left, not even its supervisor.
  RunRecord follow_to_the_very_end(const Checkpoint& checkpoint);

 private:
  void deliver_output(std::uint64_t stdout_bytes, std::uint64_t stderr_bytes);
  void revive(const RunRecord& run);
  void lend_credentials();

  Ledger& ledger_;
  std::string run_id_;
  RunFiles files_;
  Audience audience_;
  Errand errand_ = Errand::kAttend;
  std::optional<Payload> payload_;
  std::optional<SupervisorProcess> supervisor_;
  bool has_seen_attempt_ = false;
  int quick_deaths_ = 0;
  int takeovers_ = 0;
  Instant revived_at_;
  std::uint64_t stdout_offset_ = 0;
  std::uint64_t stderr_offset_ = 0;
  std::uint64_t events_offset_ = 0;
};

}  // namespace rrun
