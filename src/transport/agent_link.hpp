#pragma once

#include <optional>
#include <string>

#include "base/process.hpp"
#include "transport/transport.hpp"
#include "wire/channel.hpp"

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

// One connection to the agent, which is sent first if the machine lacks it.
// Throws `wire::LinkLost` when the machine cannot be reached.
class AgentLink {
 public:
  AgentLink(const Transport& transport, const CancelCheck& cancel_check);
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  ~AgentLink();

  // A line for the machine's shell that runs this agent in another role, on one run's folder.
  [[nodiscard]] std::string line_for(const std::string& role, const std::string& run_id) const;

  // Of a machine that has no run of ours. Leaves nothing there but the agent.
  Survey survey(const wire::Survey& request);

  void send(wire::Message message);
  wire::Message receive();

  template <class Reply>
  Reply receive_a() {
    wire::Message reply = receive();
    if (auto* expected = std::get_if<Reply>(&reply)) return std::move(*expected);
    throw Error("the agent answered out of turn");
  }

  template <class Reply>
  Reply ask(wire::Message request) {
    send(std::move(request));
    return receive_a<Reply>();
  }

 private:
  struct Pipes {
    Pipe to_machine = make_pipe();
    Pipe from_machine = make_pipe();
    Pipe complaints = make_pipe();
  };
  AgentLink(const Transport& transport, CancelCheck cancel_check, Pipes pipes);

  void start_agent(const std::string& remote_dir);
  Words read_announcement();
  void while_waiting();
  [[noreturn]] void explain_loss();

  std::string remote_dir_;
  std::string agent_name_;
  CancelCheck cancel_check_;
  Process process_;
  Fd complaints_pipe_;
  std::string complaints_;

  wire::Channel channel_;
};

}  // namespace rrun
