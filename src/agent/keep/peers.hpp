#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// The keepers of a run's nodes tell each other how they fare, so that one failure ends them all with no client.
class Peers {
 public:
  enum class State : char { kRunning = 'r', kSucceeded = 's', kFailed = 'f' };

  explicit Peers(wire::Group group);

  void announce(State state);

  // Waits a while for every node that still runs to have heard the last announcement.
  void linger();

  // Why this node should stop, if it should.
  std::optional<std::string> trouble();
  bool lead_has_succeeded();

 private:
  struct Peer {
    State state = State::kRunning;
    Instant heard_at = now();
    std::optional<State> told;
    Instant told_at;
  };
  void listen(const std::stop_token& stop);
  void speak(const std::stop_token& stop);
  [[nodiscard]] bool is_listening(std::size_t node) const;

  wire::Group group_;
  Fd listener_;
  std::mutex mutex_;
  State own_ = State::kRunning;
  std::vector<Peer> peers_;
  std::jthread listening_;  // last, so that the threads end before the fields above do
  std::jthread speaking_;
};

}  // namespace rrun::agent
