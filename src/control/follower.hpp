#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "base/bell.hpp"
#include "control/node_tail.hpp"
#include "control/supervisor_process.hpp"
#include "ledger/ledger.hpp"

namespace rrun {

// A run's supervisor cannot go on, until somebody has seen to what this says.
class Stalled : public NeedsUser {
 public:
  using NeedsUser::NeedsUser;
};

// Follows what supervisors write, and starts another for each that has died. Every command that waits for a run is one.
class Follower {
 public:
  // `run_ids` are the nodes to follow as one run. `wanted` is what wakes this process meanwhile.
  Follower(Ledger& ledger, const Words& run_ids, Audience audience = {}, News wanted = News::kOutput);

  RunRecord run();
  void set_mode(SupervisorMode mode) { mode_ = mode; }
  void take_over(std::vector<SupervisorProcess> supervisors, const Payload& payload);
  void take_over(SupervisorProcess supervisor, const Payload& payload);
  void set_payload(const Payload& payload);  // for the supervisors that it starts
  void skip_past_events();

  // Delivers all that has been written so far.
  void catch_up();

  // One look, which starts a supervisor wherever one is missing. Never waits.
  RunRecord keep_going();

  // Throws a node's trouble if its supervisor stops short of the goal.
  RunRecord follow_until(const std::function<bool(const RunRecord&)>& goal, const CancelCheck& cancel_check);
  RunRecord follow_to(Stage stage, const CancelCheck& cancel_check, const std::function<void()>& at_each_look = {});

  // Until the supervisor has answered the request of that number, or the job is over.
  RunRecord follow_to_answer(Request Requests::*kind, int number, const CancelCheck& cancel_check);

  // Follows until nothing of the run is left, not even a supervisor. A kept machine is left to its guard.
  RunRecord follow_to_the_very_end(const CancelCheck& cancel_check);

 private:
  struct Node {
    std::string id;
    RunFiles files;
    NodeTail tail;
    std::optional<SupervisorProcess> supervisor;  // if we started it
    bool has_seen_attempt = false;
    int quick_deaths = 0;
    int takeovers = 0;
    Instant revived_at;
    bool is_supervised = false;  // as of the last look
    RunRecord run;
    std::optional<Payload> payload;
    std::unique_ptr<Bell> bell;
  };
  Node& follow_controller(const std::string& id);
  void follow_nodes(const Words& run_ids);
  void look_at(Node& node);
  void revive_all();
  void revive(Node& node);
  void relieve(Node& node);

  Ledger& ledger_;
  std::list<Node> nodes_;
  std::optional<Node> controller_;  // whose supervisor stands in for theirs, if they are with one
  bool skips_past_events_ = false;
  bool is_outline_ = false;
  Audience audience_;
  News wanted_;
  SupervisorMode mode_ = SupervisorMode::kFull;
};

}  // namespace rrun
