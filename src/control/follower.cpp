#include "control/follower.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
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
  const std::string attach = " Then: rrun attach " + run.id;
  if (is_relaunch || run.is_series())  // a member's trouble has a cure that names the member
    throw Stalled(problem.message, problem.cure.substr(0, problem.cure.find(" Then: rrun ")) + attach);
  if (!may_run) throw Stalled(problem.message, problem.cure);
  throw Stalled(problem.message + "\nThe job goes on, and its output and results are kept on the machine.",
                problem.cure + attach);
}

// A job that is yet to start needs its secrets, which only its supervisor may have.
bool could_start_here(const RunRecord& run) try {
  if (run.life.stage == Stage::kPreparing) resolve_payload(run.job, current_environment());
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

Follower::Follower(Ledger& ledger, const Words& run_ids, Audience audience)
    : ledger_(ledger), audience_(std::move(audience)) {
  for (const std::string& id : run_ids) {
    const RunFiles files = ledger.home().run(id);
    const auto label = run_ids.size() > 1 ? std::optional(static_cast<int>(nodes_.size())) : std::nullopt;
    nodes_.push_back({id, files, NodeTail(files, label)});
  }
}

// In this order, and before the output is read: a supervisor writes output, then the ledger, and then ends.
RunRecord Follower::run() {
  std::vector<RunRecord> runs;
  for (Node& node : nodes_) {
    node.is_supervised = is_supervised(node.files);
    const bool was_at_work = node.run.id == node.id && !node.run.life.parked && node.run.life.stage == Stage::kEnded;
    runs.push_back(node.run = ledger_.run(node.id));
    // A supervisor that parks a run under our eyes has its reasons, and starting it again may cost much.
    if (was_at_work && node.run.life.parked) node.has_seen_attempt = true;
  }
  return combine_nodes(runs);
}

void Follower::take_over(std::vector<SupervisorProcess> supervisors, Payload payload) {
  auto supervisor = supervisors.begin();
  for (Node& node : nodes_) {
    node.supervisor.emplace(std::move(*supervisor++));
    node.has_seen_attempt = true;
  }
  payload_ = std::move(payload);
}

void Follower::skip_past_events() {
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
  if (auto started = try_start_supervisor(ledger_.home(), node.id, mode_, payload_)) {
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
  if (is_ours || payload_ || node.takeovers++ >= kMostTakeovers || !could_start_here(run)) {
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
  for (Instant last_news_at = now();;) {
    RunRecord whole = run();
    for (Node& node : nodes_) {
      if (node.tail.catch_up(audience_)) last_news_at = now();
      if (node.run.life.stage >= Stage::kEnded) node.tail.finish(audience_);
    }
    if (goal(whole)) return whole;
    revive_all();
    pause(now() < last_news_at + 200ms ? 3ms : now() < last_news_at + 2s ? 10ms : 50ms, cancel_check);
  }
}

void Follower::revive_all() {
  for (Node& node : nodes_) {
    if (!node.is_supervised && node.run.life.stage != Stage::kSettled) revive(node);
    if (node.is_supervised) relieve(node);
  }
}

RunRecord Follower::keep_going() {
  RunRecord whole = run();
  if (whole.life.stage < Stage::kReleased) revive_all();
  return whole;
}

RunRecord Follower::follow_to(Stage stage, const CancelCheck& cancel_check) {
  return follow_until([stage](const RunRecord& run) { return run.life.stage >= stage; }, cancel_check);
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
