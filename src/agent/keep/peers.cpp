#include "agent/keep/peers.hpp"

#include "agent/os/sockets.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

constexpr Seconds kHeartbeat = 2s;
constexpr Seconds kLongestSilence = 60s;

}  // namespace

Peers::Peers(wire::Group group) : group_(std::move(group)), peers_(group_.addresses.size()) {
  if (peers_.size() < 2) return;
  listener_ = listen_on(group_.ports.at(group_.node));
  if (!listener_) throw_errno("listen for the other nodes on port", std::to_string(group_.ports.at(group_.node)));
  listening_ = std::jthread([this](const std::stop_token& stop) { listen(stop); });
  speaking_ = std::jthread([this](const std::stop_token& stop) { speak(stop); });
}

// Each message is a connection of its own that carries "KEY NODE STATE", and is answered once it has been noted.
void Peers::listen(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Fd caller = accept_within(listener_, kCancelCheckInterval);
    const Words words = split(receive_all(caller, 1s).value_or(""), ' ');
    const double node = words.size() == 3 && words[0] == group_.key ? parse_number(words[1]).value_or(-1) : -1;
    if (node < 0 || node >= static_cast<double>(peers_.size())) continue;
    const std::scoped_lock lock(mutex_);
    Peer& peer = peers_[static_cast<std::size_t>(node)];
    peer.state = static_cast<State>(words[2][0]);
    peer.heard_at = now();
    send_and_finish(caller, "noted");
  }
}

void Peers::speak(const std::stop_token& stop) {
  for (; !stop.stop_requested(); pause(50ms)) {
    for (std::size_t node = 0; node < peers_.size(); ++node) {
      std::unique_lock lock(mutex_);
      const State state = own_;
      if (!is_listening(node) || (peers_[node].told == state && now() < peers_[node].told_at + kHeartbeat)) continue;
      lock.unlock();
      const Fd socket = connect_within(group_.addresses[node], group_.ports[node], 1s);
      const std::string message = fmt::format("{} {} {}", group_.key, group_.node, static_cast<char>(state));
      if (!send_and_finish(socket, message) || receive_all(socket, 1s) != "noted") continue;
      lock.lock();
      peers_[node].told = state;
      peers_[node].told_at = now();
    }
  }
}

bool Peers::is_listening(std::size_t node) const {
  return node != group_.node && peers_[node].state == State::kRunning &&
         now() < peers_[node].heard_at + kLongestSilence;
}

void Peers::announce(State state) {
  const std::scoped_lock lock(mutex_);
  own_ = state;
}

void Peers::linger() {
  const auto all_know = [this] {
    const std::scoped_lock lock(mutex_);
    for (std::size_t node = 0; node < peers_.size(); ++node) {
      if (is_listening(node) && peers_[node].told != own_) return false;
    }
    return true;
  };
  for (const Instant deadline = now() + 20s; !all_know() && now() < deadline;) pause(20ms);
}

std::optional<std::string> Peers::trouble() {
  const std::scoped_lock lock(mutex_);
  for (std::size_t node = 0; node < peers_.size(); ++node) {
    if (peers_[node].state == State::kFailed) return fmt::format("node {} failed or was stopped", node);
    if (node != group_.node && peers_[node].state == State::kRunning && !is_listening(node)) {
      return fmt::format("node {} ({}) did not answer for {}", node, group_.addresses[node],
                         format_duration(kLongestSilence));
    }
  }
  return std::nullopt;
}

bool Peers::lead_has_succeeded() {
  const std::scoped_lock lock(mutex_);
  return !peers_.empty() && peers_.front().state == State::kSucceeded;
}

}  // namespace rrun::agent
