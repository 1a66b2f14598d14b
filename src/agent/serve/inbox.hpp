#pragma once

#include <deque>
#include <optional>

#include "wire/channel.hpp"

namespace rrun::agent {

// The requests of a connection. Files that come faster than they are written wait here, since sshd spends a quarter
// of a core on what piles up in it.
class Inbox {
 public:
  explicit Inbox(wire::Channel& channel) : channel_(channel) {}

  // Nothing once the client has left. That is no exception, since the first that a static program throws takes it
  // milliseconds.
  std::optional<wire::Message> next() {
    if (waiting_.empty() && channel_.has_left()) return std::nullopt;
    while (waiting_.empty() || has_files_piling_up()) waiting_.push_back(channel_.receive());
    std::optional first(std::move(waiting_.front()));
    waiting_.pop_front();
    return first;
  }

 private:
  static constexpr std::size_t kMostWaiting = 20;
  static constexpr std::size_t kLeastPile = 400 * kKiB;

  // Never past another request, which may want the connection to itself.
  [[nodiscard]] bool has_files_piling_up() const {
    return waiting_.size() < kMostWaiting && std::holds_alternative<Batch>(waiting_.back()) &&
           channel_.unread() >= kLeastPile;
  }

  wire::Channel& channel_;
  std::deque<wire::Message> waiting_;
};

}  // namespace rrun::agent
