#pragma once

#include <optional>

#include "control/follower.hpp"
#include "supervise/session/session.hpp"
#include "transport/agent_link.hpp"

namespace rrun {

// For a machine that is known to be gone.
Interrupted loss_of_machine(Session& session);

// The supervisor's line to the agent. Whatever has happened to the machine or the network, it finds a way back.
class Connection {
 public:
  explicit Connection(Session& session) : session_(session) {}

  // For the first link; see `Payload::login`.
  void begin_with(std::shared_ptr<EarlyLogin> login) { login_ = std::move(login); }

  using Ahead = std::function<void(AgentLink&)>;

  // Calls `work` with a link, and again with a new one each time the link is lost. `ahead` comes before it on each
  // link, and on a new one shares the round trip of its greeting.
  template <class Work>
  auto with_link(Work work, const Ahead& ahead = {}) {
    while (true) {
      const bool was_open = is_open();
      if (!was_open) connect(ahead);
      try {
        if (was_open && ahead) ahead(*link_);
        return work(*link_);
      } catch (const wire::LinkLost& loss) {
        drop(loss);
      } catch (...) {
        link_.reset();  // it may be in the middle of a message
        throw;
      }
    }
  }

  template <class Reply>
  Reply ask(const wire::Message& request) {
    Reply reply = with_link([&](AgentLink& link) { return link.ask<Reply>(request); });
    if constexpr (std::is_same_v<Reply, wire::Report>) take_note(reply);
    return reply;
  }

  // Sends the current terms, and returns the machine's view of the run.
  wire::Report greet();

  // Waits for news of the job, but only until a bell of this process rings. `request` is asked anew for each link.
  wire::Report watch(const std::function<wire::Watch()>& request,
                     const std::function<void(std::string_view)>& take_stdout);

  // For what is not worth waiting for: one try, on the present link or a new one.
  void tell_once(const wire::Message& request, const std::function<void()>& meanwhile = {});

  // One try. False if the machine does not answer, or refuses.
  bool try_to_open(Seconds patience);

  // Returns once this is the one computer that collects the run. Interrupts if another has done so.
  void wait_for_turn();

  // After that, on each new link. A computer that was cut off for long may have lost its turn.
  void require_turn() const;

  // Has the machine remember that a visitor has the results.
  void mark_as_collected();

  [[nodiscard]] bool is_open() const { return link_.has_value(); }
  void close() { link_.reset(); }

 private:
  struct Outage;
  void connect(const Ahead& ahead);
  void open(Patience patience, const Ahead& ahead = {});
  void catch_up_with_other_computers();
  void take_note(const wire::Report& report);
  void look_into(Outage& outage);
  void look_after_holder();
  void handle_absence(Presence presence, Outage& outage);
  void note_failure_to_ask(const Error& error, const Outage& outage);
  void wake(Outage& outage);
  Purpose purpose_of_waking();
  [[nodiscard]] bool has_reached_host_before() const;
  void give_up_if_hopeless(const Outage& outage);
  [[nodiscard]] Error ssh_never_answered(const Outage& outage) const;
  void drop(const wire::LinkLost& loss);

  Session& session_;
  std::shared_ptr<EarlyLogin> login_;
  std::optional<AgentLink> link_;
  std::optional<Follower> holder_;
  Instant answer_by_ = kNever;
  std::string collector_;  // as of the last report
  bool is_collected_ = false;
  bool was_connected_ = false;
  bool reported_loss_ = false;
  bool reported_holder_ = false;
};

}  // namespace rrun
