#pragma once

#include "base/hash.hpp"
#include "transport/transport.hpp"

namespace rrun {

// What the agent reports, as opposed to what fails on this side.
class AgentError : public Error {
 public:
  using Error::Error;
};

struct Survey {
  wire::Host host;
  std::uint64_t disk_free = 0;
};

// One conversation with the agent. Throws `wire::LinkLost` when the machine cannot be reached.
class AgentLink {
 public:
  AgentLink(const Transport& transport, const CancelCheck& cancel_check) : line_(transport.open_line(cancel_check)) {}

  explicit AgentLink(std::unique_ptr<Line> line) : line_(std::move(line)) {}

  // Of a machine that has no run of ours. Leaves nothing there but the agent, even if no reply is waited for.
  Survey survey(const wire::Survey& request) {
    send_ahead(wire::Hello{random_id(10), wire::Terms()});
    send_ahead(wire::Remove{});
    auto host = ask<wire::Host>(request);
    take_early<wire::Done>();
    return {std::move(host), take_early<wire::Report>().value().disk_free};
  }

  void send(wire::Message message) {
    try {
      line_->send(std::move(message));
    } catch (const wire::LinkLost&) {
      while (true) receive();  // the agent may have said why it left
    }
  }

  // For a request whose turn has yet to come, which saves its round trip. No other reply may be due.
  void send_ahead(wire::Message request) {
    send(std::move(request));
    ++replies_due_;
  }

  // Nothing if no such request was sent ahead on this link.
  template <class Reply>
  std::optional<Reply> take_early() {
    const auto is_it = [](const wire::Message& reply) { return std::holds_alternative<Reply>(reply); };
    while (std::ranges::none_of(early_, is_it) && replies_due_ > 0) receive_early();
    const auto found = std::ranges::find_if(early_, is_it);
    if (found == early_.end()) return std::nullopt;
    std::optional reply(std::get<Reply>(std::move(*found)));
    early_.erase(found);
    return reply;
  }

  // Around a transfer of so many bytes.
  void widen_for(std::uint64_t bytes) {
    if (bytes < kLeastForLanes) return;
    while (replies_due_ > 0) receive_early();
    line_->widen();
  }
  void narrow() { line_->narrow(); }

  wire::Message receive() {
    while (replies_due_ > 0) receive_early();
    return unless_failure(line_->receive());
  }

  std::optional<wire::Message> receive_within(Seconds patience, int other) {
    std::optional<wire::Message> message = line_->receive_within(patience, other);
    return message ? std::optional(unless_failure(std::move(*message))) : std::nullopt;
  }

  template <class Reply>
  Reply receive_a() {
    return expect<Reply>(receive());
  }

  static wire::Message unless_failure(wire::Message message) {
    if (const auto* failure = std::get_if<wire::Failure>(&message)) throw AgentError(failure->message, failure->cure);
    return message;
  }

  template <class Reply>
  static Reply expect(wire::Message reply) {
    if (auto* expected = std::get_if<Reply>(&reply)) return std::move(*expected);
    throw Error("the agent answered out of turn");
  }

  template <class Reply>
  Reply ask(wire::Message request) {
    send(std::move(request));
    return receive_a<Reply>();
  }

  // For a connection that has been put to another use.
  std::unique_ptr<Line> release() { return std::move(line_); }

 private:
  static constexpr std::uint64_t kLeastForLanes = 64 * kMiB;  // less is through before they have logged in

  void receive_early() {
    --replies_due_;
    early_.push_back(unless_failure(line_->receive()));
  }

  std::unique_ptr<Line> line_;
  int replies_due_ = 0;
  std::vector<wire::Message> early_;
};

}  // namespace rrun
