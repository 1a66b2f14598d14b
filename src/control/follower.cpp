#include "control/follower.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "control/carrying.hpp"
#include "control/kept_machines.hpp"
#include "ledger/nodes.hpp"

namespace rrun {
namespace {

constexpr int kMostQuickDeaths = 5;
constexpr int kMostTakeovers = 3;

// With what is safe and what to do.
[[noreturn]] void throw_stalled(const RunRecord& run, const Problem& problem) {
  const bool may_run = !run.life.parked && (run.life.stage == Stage::kStarting || run.life.stage == Stage::kRunning);
  const bool is_relaunch =
      run.attempt.machine_was_taken || (run.life.stage == Stage::kPreparing && run.attempt.number > 1);
  const std::string attach = " Then: rrun attach " + (run.kind == RunKind::kController ? run.series_id : run.id);
  if (is_relaunch || run.is_series())  // a member's trouble has a cure that names the member
    throw Stalled(problem.message, problem.cure.substr(0, problem.cure.find(" Then: rrun ")) + attach);
  if (!may_run) throw Stalled(problem.message, problem.cure);
  throw Stalled(problem.message + "\nThe job goes on, and its output and results are kept on the machine.",
                problem.cure + attach);
}

// A job that is yet to start needs its secrets, which only its supervisor may have.
bool could_start_here(Ledger& ledger, const RunRecord& run) try {
  if (run.life.stage == Stage::kPreparing) payload_for(ledger, run);
  return true;
} catch (const Error&) {
  return false;
}

// All that another computer knows before the controller has answered. It lacks even the number of nodes.
bool is_only_an_outline(const RunRecord& run) {
  return run.controller.is_there && !run.is_launched_here() && run.controller.life.created_at == Instant();
}

Audience as_from_controller(const Audience& audience) {
  if (!audience.event) return {};
  return {.event = [&audience](Event event, std::string_view line) {
    event.message.insert(0, "Controller: ");
    audience.event(event, line);
  }};
}

}  // namespace

Follower::Follower(Ledger& ledger, const Words& run_ids, Audience audience, News wanted)
    : ledger_(ledger), audience_(std::move(audience)), wanted_(wanted) {
  follow_nodes(run_ids);
}

void Follower::follow_nodes(const Words& run_ids) {
  nodes_.clear();
  for (const std::string& id : run_ids) {
    const RunFiles files = ledger_.home().run(id);
    const auto label = run_ids.size() > 1 ? std::optional(static_cast<int>(nodes_.size())) : std::nullopt;
    nodes_.push_back({id, files, NodeTail(files, label)});
    if (skips_past_events_) nodes_.back().tail.skip_past_events();
  }
}

// In this order, and before the output is read: a supervisor writes output, then the ledger, and then ends.
void Follower::look_at(Node& node) {
  if (!node.bell) node.bell = std::make_unique<Bell>(node.files.root, wanted_);
  node.is_supervised = is_supervised(node.files);
  const bool was_at_work = node.run.id == node.id && !node.run.life.parked && node.run.life.stage == Stage::kEnded;
  node.run = ledger_.run(node.id);
  // A supervisor that parks a run under our eyes has its reasons, and starting it again may cost much.
  if (was_at_work && node.run.life.parked && !node.run.controller.is_there) node.has_seen_attempt = true;
}

RunRecord Follower::run() {
  for (Node& node : nodes_) look_at(node);
  if (const RunRecord first = nodes_.front().run;
      std::exchange(is_outline_, is_only_an_outline(first)) && first.job.nodes > 1) {
    follow_nodes(ledger_.node_ids(first.id));
    for (Node& node : nodes_) look_at(node);
  }
  if (const ControllerLink& link = nodes_.front().run.controller; link.is_there) look_at(follow_controller(link.id));
  return combine_nodes(each_of(nodes_, &Node::run));
}

Follower::Node& Follower::follow_controller(const std::string& id) {
  if (controller_ && controller_->id == id) return *controller_;
  const RunFiles files = ledger_.home().run(id);
  controller_.emplace(Node{id, files, NodeTail(files, std::nullopt)});
  if (skips_past_events_) controller_->tail.skip_past_events();
  return *controller_;
}

void Follower::take_over(std::vector<SupervisorProcess> supervisors, const Payload& payload) {
  for (SupervisorProcess& supervisor : supervisors) take_over(std::move(supervisor), payload);
}

void Follower::take_over(SupervisorProcess supervisor, const Payload& payload) {
  const auto own = std::ranges::find(nodes_, supervisor.run_id(), &Node::id);
  Node& node = own == nodes_.end() ? follow_controller(supervisor.run_id()) : *own;
  node.supervisor.emplace(std::move(supervisor));
  node.has_seen_attempt = true;
  node.payload = payload;
}

void Follower::set_payload(const Payload& payload) {
  for (Node& node : nodes_) node.payload = payload;
}

void Follower::skip_past_events() {
  skips_past_events_ = true;
  for (Node& node : nodes_) node.tail.skip_past_events();
}

void Follower::catch_up() {
  for (Node& node : nodes_) {
    node.tail.catch_up(audience_);
    node.tail.finish(audience_);
  }
}

void Follower::revive(Node& node) {
  if (node.has_seen_attempt && node.run.health.stall_reason) throw_stalled(node.run, node.run.health.stall_reason);
  if (const RunRecord& run = node.run; node.has_seen_attempt && run.kind == RunKind::kDev && run.life.parked &&
                                       run.dev.is_synced && !run.requests.resume.is_pending()) {
    throw Error(fmt::format("the dev machine {} is parked", run.job.name), "`rrun dev` in its folder resumes it.");
  }
  if (node.quick_deaths == kMostQuickDeaths) {
    const std::string last_words = last_lines(read_if_any(node.files.supervisor_log(), kMiB), 3);
    throw_stalled(node.run,
                  {"the run's supervisor keeps failing. " + last_words,
                   fmt::format("Check that the disk of {} is not full.", printable(ledger_.home().root.native()))});
  }
  if (node.supervisor) node.supervisor->has_ended();
  // Or what its predecessor was waiting out would pass for its own.
  if (node.run.health.setback) forget_stall_reason(ledger_, node.id);
  if (auto started = try_start_supervisor(ledger_.home(), node.id, mode_, node.payload)) {
    node.supervisor.emplace(std::move(*started));
    node.has_seen_attempt = true;
    node.quick_deaths = now() < node.revived_at + 10s ? node.quick_deaths + 1 : 0;
    node.revived_at = now();
  }
}

// For a supervisor that is waiting out a setback. Keys in its environment can never be renewed, so it is replaced by
// one with ours, but only a few times: ours may be no better.
void Follower::relieve(Node& node) {
  const RunRecord& run = node.run;
  // Nobody should have to wait to hear that a machine may still be billing. The supervisor goes on trying.
  const bool is_urgent =
      run.health.setback && (run.life.stage >= Stage::kCollected || (run.life.parked && run.health.needs_credentials));
  if (!run.health.needs_credentials && !is_urgent) return;
  const bool is_ours = node.supervisor && !node.supervisor->has_ended();
  if (is_ours || node.payload || node.takeovers++ >= kMostTakeovers || !could_start_here(ledger_, run)) {
    if (is_urgent) throw_stalled(run, run.health.setback);
    return;
  }
  if (Fd lock = seize_supervisor_lock(node.files)) {
    forget_stall_reason(ledger_, node.id);
    node.supervisor.emplace(ledger_.home(), node.id, std::move(lock), mode_, std::nullopt);
    node.has_seen_attempt = true;
  }
}

RunRecord Follower::follow_until(const std::function<bool(const RunRecord&)>& goal, const CancelCheck& cancel_check) {
  for (Vigil vigil;; vigil.rest(cancel_check)) {
    RunRecord whole = run();
    if (controller_ && whole.series_id.empty()) controller_->tail.catch_up(as_from_controller(audience_));
    for (Node& node : nodes_) {
      if (!is_outline_ && node.tail.catch_up(audience_)) vigil.note_news();
      if (node.run.life.stage >= Stage::kEnded) node.tail.finish(audience_);
    }
    if (goal(whole)) return whole;
    revive_all();
  }
}

void Follower::revive_all() {
  const auto see_to = [this](Node& node) {
    if (!node.is_supervised && node.run.life.stage != Stage::kSettled) revive(node);
    if (node.is_supervised) relieve(node);
  };
  if (controller_ && nodes_.front().run.controller.is_there) return see_to(*controller_);
  std::ranges::for_each(nodes_, see_to);
}

RunRecord Follower::keep_going() {
  RunRecord whole = run();
  if (whole.life.stage < Stage::kReleased) revive_all();
  return whole;
}

RunRecord Follower::follow_to(Stage stage, const CancelCheck& cancel_check, const std::function<void()>& at_each_look) {
  return follow_until(
      [&](const RunRecord& run) {
        if (at_each_look) at_each_look();
        return run.life.stage >= stage && (stage < Stage::kCollected || !run.controller.lacks_results());
      },
      cancel_check);
}

RunRecord Follower::follow_to_answer(Request Requests::*kind, int number, const CancelCheck& cancel_check) {
  return follow_until(
      [=](const RunRecord& seen) {
        return (seen.requests.*kind).answered >= number || seen.life.stage > Stage::kRunning;
      },
      cancel_check);
}

RunRecord Follower::follow_to_the_very_end(const CancelCheck& cancel_check) {
  RunRecord run = follow_until(
      [this](const RunRecord& seen) {
        return seen.life.stage == Stage::kSettled ||
               (seen.life.stage == Stage::kReleased && is_waiting_for_a_run(ledger_.machine(seen.machine_id)));
      },
      cancel_check);
  if (run.life.stage != Stage::kSettled) {
    supervisor_runner->kill(nodes_.front().files);
    transport_to(ledger_, run)->close_kept_connection();
  }
  for (Node& node : nodes_) {
    while (is_supervised(node.files) || (node.supervisor && !node.supervisor->has_ended())) pause(5ms, cancel_check);
  }
  return run;
}

}  // namespace rrun
