#pragma once

#include <atomic>
#include <future>
#include <optional>

#include "relay/copies.hpp"
#include "relay/receiving.hpp"
#include "supervise/session/connection.hpp"

namespace rrun {

// What the supervisor of a controller does in place of copying a job's files: it brings the records, logs and results
// of the work here, and takes the user's commands there.
class Relay {
 public:
  Relay(Session& session, Connection& connection)
      : session_(session), connection_(connection), copies_(session.ledger(), session.run()) {}
  ~Relay() { abandoned_ = true; }

  // Until records and logs have caught up. Results come meanwhile, on a connection of their own.
  void poll();

  // Whether all that the controller still does is clean-up, which this computer can do as well and nobody should wait
  // for.
  [[nodiscard]] bool is_only_cleaning_up();

  // The part of the work whose ports are to be forwarded now.
  [[nodiscard]] std::optional<RunRecord> run_with_ports();

  // Once the controller's job has ended: everything.
  void drain();

 private:
  void exchange();
  void add_orders(relay::Question& question);
  void take_answers(const relay::News& news);
  [[nodiscard]] std::string key_of(const char* kind, int number) const;

  [[nodiscard]] std::vector<RunRecord> next_to_receive();
  relay::Received receive(std::unique_ptr<Transport> transport, const RunRecord& root,
                          const std::vector<RunRecord>& copies);
  void poll_receiving();
  void take_received(const relay::Received& received);

  Session& session_;
  Connection& connection_;
  relay::Copies copies_;
  std::string last_problem_;
  Instant next_pass_at_;

  // A fetch is answered once the controller has copied, and what it then had has come here.
  struct Fetch {
    int number = 0;
    Problem problem;
    std::map<std::string, int> passes_due;  // by run; one that was under way does not count
  };
  std::optional<Fetch> fetch_;

  std::atomic<bool> abandoned_ = false;
  std::optional<AgentLink> link_;
  std::future<relay::Received> pass_;  // last, so that the thread ends before the fields above do
};

}  // namespace rrun
