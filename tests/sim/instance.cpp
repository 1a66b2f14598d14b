#include "instance.hpp"

#include <algorithm>

#include "agent/state/guard.hpp"
#include "scheduler.hpp"

namespace rrun::sim {
namespace {

using wire::Ending;
using wire::Role;

constexpr Seconds kTimeToExit = 2s;
constexpr Seconds kTimeInQueue = 70s;

}  // namespace

Words Program::command() const {
  return {name,        std::to_string(steps), std::to_string(step_time.count()), std::to_string(exit_code),
          needed_file, std::to_string(merit)};
}

Program Program::of(const Words& command) {
  return {command.at(0), std::stoi(command.at(1)), Seconds(std::stod(command.at(2))), std::stoi(command.at(3)),
          command.at(4), std::stoi(command.at(5))};
}

void Instance::end_job(RemoteRun& run, Ending ending, int exit_code, Instant now) {
  run.state.job = {wire::Phase::kEnded, ending, exit_code, "", run.state.job.started_at, now};
  run.time_run += now - run.state.job.started_at;
  run.next_step_at = kNever;
  if (!run.journal.empty() && ending != Ending::kInterrupted) run.journal += kJournalEnds;
  if (run.at_end) run.at_end();
}

void Instance::start_job(RemoteRun& run, const wire::Start& start, Instant now) const {
  run.state.job = {.phase = wire::Phase::kRunning, .started_at = now, .ended_at = now};
  run.state.role = start.role;
  run.started_attempts.push_back(run.state.attempt);
  if (start.group.addresses.size() > 1) run.group = start.group.key;
  run.stopping_for.reset();
  run.is_resting = start.role == Role::kHolder;
  if (has_notice) stop_job(run, Ending::kReclaimed, now);
  if (run.state.cancel_requested) stop_job(run, Ending::kCancelled, now);
  if (run.is_resting || run.stopping_for || start.role == Role::kController) return;

  run.program = Program::of(start.command);
  if (run.program.merit > 0) run.journal += kJournalBegins;
  if (start.role == Role::kDev) run.program.name += std::to_string(run.state.attempt);
  Files given;
  for (const std::string& overlay : start.overlays) {
    given.insert(run.uploads.at(overlay).begin(), run.uploads.at(overlay).end());
    if (overlay == wire::kRestored) run.results = run.uploads.at(overlay);
  }
  if (!run.program.needed_file.empty() && !given.contains(run.program.needed_file))
    return end_job(run, Ending::kExited, kExitForMissingFile, now);
  for (run.step = 0; given.contains(run.program.file_of_step(run.step + 1));) ++run.step;
  run.next_step_at = now + (run.step < run.program.steps ? run.program.step_time : 1s);
}

void Instance::stop_job(RemoteRun& run, Ending reason, Instant now) {
  if (run.is_waiting()) {
    run.state.job.started_at += now - run.queue->stopped_at;
    run.queue->starts_at = kNever;
    return end_job(run, reason, 0, now);
  }
  if (!run.is_running() || run.stopping_for) return;
  run.stopping_for = reason;
  run.next_step_at = now + kTimeToExit;
}

void Instance::submit(const wire::Enlist& run, const wire::Submit& order, Instant now) {
  std::shared_ptr<RemoteRun>& folder = folders[run.run_id];
  if (!folder) all_runs.push_back(folder = std::make_shared<RemoteRun>(RemoteRun{run.run_id}));
  if (folder->state.job.phase != wire::Phase::kWaiting) throw Broken{"no false state: a run was submitted twice"};
  folder->state.terms = run.terms;
  folder->state.job = {.phase = wire::Phase::kRunning, .started_at = now, .ended_at = now};
  folder->queue = {run.start, each_of(order.after, [](const Words& nodes) { return nodes.front(); }),
                   now + kTimeInQueue, now};
}

void Instance::preempt(const RemoteRun& run, Instant now) const {
  for (const auto& node : all_runs) {
    const bool is_of_job = node.get() == &run || (!run.group.empty() && node->group == run.group);
    if (!is_of_job || !node->is_running() || node->stopping_for) continue;
    node->queue->starts_at = now + kTimeInQueue;
    node->queue->stopped_at = now;
  }
}

void Instance::schedule(RemoteRun& run, Instant now) const {
  InQueue& queue = *run.queue;
  for (const auto& earlier : all_runs) {
    if (!earlier->queue || !has(queue.after, earlier->id)) continue;
    if (earlier->state.job.phase != wire::Phase::kEnded) return void(queue.starts_at = now + kTimeInQueue);
    if (!earlier->state.job.has_succeeded()) return stop_job(run, Ending::kCancelled, now);
    run.uploads[earlier->id] = earlier->results;
    add_once(queue.start.overlays, earlier->id);
  }
  queue.starts_at = kNever;
  if (++queue.tries == 1) return start_job(run, queue.start, now);
  run.state.job.started_at += now - queue.stopped_at;  // the wait counts against no limit
  if (!run.is_resting) run.next_step_at = now + run.program.step_time;
}

void Instance::take_step(RemoteRun& run, Instant now) const {
  const Program& program = run.program;
  if (run.step < program.steps) {
    const std::string line = fmt::format("step {} of {}\n", ++run.step, program.name);
    run.output += line;
    run.results[program.file_of_step(run.step)] = line;
    if (program.merit > 0) run.metrics["log.csv"].add("val_acc", "step", {1.0 * run.step, 1.0 * program.merit});
    run.journal += run.writer.news_of(run.metrics);
    // The second looks like half a checkpoint, so a relaunch does not get it back.
    if (is_spot && run.step == 1) run.results["checkpoint-1/optimizer"] = line;
    if (is_spot && run.step <= 2) run.results[fmt::format("checkpoint-{}/weights", run.step)] = line;
  }
  run.is_resting = run.step == program.steps && run.state.role == Role::kDev;
  run.next_step_at = run.is_resting ? kNever : now + program.step_time;
  if (run.step == program.steps && !run.is_resting) end_job(run, Ending::kExited, program.exit_code, now);
}

Instant Instance::idle_deadline(const RemoteRun& run) const {
  if (!run.is_resting) return kNever;
  Instant last_use = run.state.job.started_at + run.step * run.program.step_time;
  for (const auto& guest : all_runs) {
    if (guest.get() == &run) continue;
    if (guest->is_running()) return kNever;
    last_use = std::max({last_use, guest->state.client_seen_at, guest->state.job.ended_at});
  }
  return last_use + run.state.terms.idle_timeout;
}

Instant Instance::next_stop(const RemoteRun& run) const {
  return run.stopping_for ? kNever : std::min(agent::stop_time(run.state).at, idle_deadline(run));
}

// A running job's lease is renewed for as long as it runs.
Instant Instance::guard_deadline() const {
  return guarded ? agent::power_off_time(guarded->state, kNever) : boot_deadline;
}

Instant Instance::next_event() const {
  if (state != State::kOn) return kNever;
  Instant next = std::min(guard_deadline(), taken_at);
  for (const auto& run : all_runs) {
    if (run->is_running()) next = std::min({next, run->next_step_at, next_stop(*run)});
    if (run->is_waiting()) next = std::min(next, run->queue->starts_at);
  }
  return next;
}

void Instance::advance(RemoteRun& run, Instant now) {
  if (run.state.role != Role::kHolder && !run.is_resting) last_used_at = now;
  if (now >= run.next_step_at && run.stopping_for) return end_job(run, *run.stopping_for, 0, now);
  if (now >= run.next_step_at) return take_step(run, now);
  if (now >= next_stop(run))
    stop_job(run, now >= idle_deadline(run) ? Ending::kIdle : agent::stop_time(run.state).reason, now);
}

void Instance::catch_up(Instant now) {
  if (state != State::kOn) return;
  for (const auto& run : all_runs) {
    if (run->is_running()) advance(*run, now);
    if (run->is_waiting() && now >= run->queue->starts_at) schedule(*run, now);
  }
  if (is_pod() && now >= taken_at) {
    for (const auto& run : all_runs) {
      if (run->is_running()) end_job(*run, Ending::kReclaimed, 0, now);
    }
    taken_at = kNever;
    has_notice = false;
    return power_off(now, !parks);
  }
  was_taken = now >= taken_at;
  if (was_taken || now >= guard_deadline()) power_off(now, was_taken || !parks);
}

void Instance::boot(Instant now, Instant deadline, double price) {
  state = State::kOn;
  ++boots;
  on_since = last_used_at = now;
  reachable_at = now + 30s;
  boot_deadline = deadline;
  hourly_usd = price;
  guarded.reset();
}

void Instance::power_off(Instant now, bool ends) {
  if (state == State::kOn) {
    (is_outside_cap ? usd_outside_cap : usd) += hourly_usd * (std::max<Seconds>(now - on_since, 60s) / 1h);
    if (std::ranges::any_of(all_runs, [](const auto& run) { return run->controller != nullptr && run->is_running(); }))
      last_used_at = now;
    longest_unused = std::max<Seconds>(longest_unused, now - last_used_at);
    off_since = now;
  }
  for (const auto& run : all_runs) {
    if (run->is_running()) end_job(*run, Ending::kInterrupted, 0, now);
  }
  if (state != State::kEnded) ended_at = now;
  state = ends || state == State::kEnded ? State::kEnded : State::kStopped;
}

}  // namespace rrun::sim
