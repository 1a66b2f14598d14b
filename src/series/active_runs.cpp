#include "series/active_runs.hpp"

#include <sys/wait.h>

#include "base/files.hpp"
#include "control/requests.hpp"
#include "transfer/copy_results.hpp"

namespace rrun {

void withdraw_results(Ledger& ledger, const std::string& series_id, const Member& member) {
  for (const RunRecord& earlier : member.run_id.empty() ? std::vector<RunRecord>() : ledger.nodes(member.run_id)) {
    const RunFiles files = ledger.home().run(earlier.id);
    if (earlier.series_id == series_id && path_exists(files.receipt()) && path_exists(earlier.job.results))
      open_results(earlier, files).withdraw();
  }
}

ActiveRuns::ActiveRuns(Ledger& ledger, const std::string& series_id, Words notify)
    : ledger_(ledger),
      series_(ledger.run(series_id)),
      events_(ledger.home().run(series_id)),
      notify_(std::move(notify)) {
  take_in_others();
}

void ActiveRuns::take_in_others() {
  for (const RunRecord& run : ledger_.unsettled_in_series(series_.id)) {
    const bool is_new = run.node.number == 0 && run.kind != RunKind::kController && known_.insert(run.id).second;
    const bool needs_no_supervisor =
        traits_of(run.job).is_queued && (run.life.stage >= Stage::kRunning || !run.queue.submitter_id.empty());
    if (is_new && needs_no_supervisor) resting_.add(run);
    if (is_new && !needs_no_supervisor) follow(run).skip_past_events();
    if (is_new && is_cancelled_) request_cancel(ledger_.home(), ledger_.node_ids(run.id));
  }
}

// Whoever follows a pipeline sees its stages' events. Of trials and their holders, the warnings are passed on, each
// text once.
Follower& ActiveRuns::follow(const RunRecord& run) {
  Audience audience;
  if (series_.kind == RunKind::kSweep || run.kind == RunKind::kHolder ||
      ledger_.member(series_.id, run.member_number).value_or(Member()).is_trial()) {
    audience.event = [this, name = run.job.name](const Event& event, std::string_view /*line*/) {
      if (event.type == "warning" && warnings_.insert(event.message).second)
        events_.warn(fmt::format("{}: {}", name, event.message));
    };
  }
  live_.push_back(run);
  vigil_.note_news();
  return followers_
      .try_emplace(run.id, ledger_, ledger_.node_ids(run.id), audience,
                   run.job.stops_early_from ? News::kOutput : News::kRecords)
      .first->second;
}

// So that `show` has it, and a command with fresh credentials replaces this supervisor, which then replaces theirs.
void ActiveRuns::show_setbacks() {
  Problem setback;
  bool needs_credentials = false;
  for (const RunRecord& run : live_ + stalled_) {
    if (!setback) setback = run.health.setback;
    needs_credentials = needs_credentials || run.health.needs_credentials;
  }
  if (setback == series_.health.setback && needs_credentials == series_.health.needs_credentials) return;
  series_ = ledger_.update_run(series_.id, [&](RunRecord& run) {
    run.health.setback = setback;
    run.health.needs_credentials = needs_credentials;
  });
}

// sshd allows ten sessions on a connection that the user has opened. Some are left for runs that have ended.
void ActiveRuns::share_connections() {
  constexpr int kMostWatched = 4;
  constexpr int kMostConnections = 7;
  const auto connections_of = [](const RunRecord& run) {
    return traits_of(run.job).is_queued ? run.job.nodes * (is_finite(run.job.mirror) ? 2 : 1) : 0;
  };
  int connections = 0;
  for (const RunRecord& run : live_) connections += connections_of(run);
  const auto queued = std::ranges::find_if(live_, [this](const RunRecord& run) {
    return run.life.stage == Stage::kRunning && submitters_.erase(run.id) > 0;
  });
  if (queued != live_.end() && connections > std::max(kMostWatched, connections_of(*queued))) {
    for (const std::string& id : ledger_.node_ids(queued->id)) supervisor_runner->kill(ledger_.home().run(id));
    connections -= connections_of(*queued);
    resting_.add(*queued);
    followers_.erase(queued->id);
    live_.erase(queued);
  }
  // One that cannot log in must not be followed by a thousand that try too.
  if (troubles_in_a_row_ >= kMostTroublesInARow) return resting_.clear();
  resting_.glance(is_cancelled_);
  while (connections < kMostConnections) {
    const std::optional<RunRecord> run = resting_.take(connections < kMostWatched);
    if (!run) break;
    Follower& follower = follow(*run);
    follower.skip_past_events();
    if (!notify_.empty()) follower.set_payload({.notify = notify_});
    connections += connections_of(*run);
  }
}

// However much the trials write, there is a pause between two looks.
void ActiveRuns::rest() {
  pause(std::min<Seconds>(rested_at_ + 5ms - now(), 5ms));
  vigil_.rest();
  rested_at_ = now();
}

void ActiveRuns::note_trouble(const std::string& name, const Error& error) {
  const Problem problem{fmt::format("{}: {}", name, error.what()), error.cure()};
  if (!trouble_) trouble_ = problem;
  ++troubles_in_a_row_;
  if (series_.kind == RunKind::kSweep) events_.warn(fmt::format("{}\n{}", problem.message, problem.cure));
}

std::vector<RunRecord> ActiveRuns::refresh() {
  while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;  // supervisors that have ended
  series_ = ledger_.run(series_.id);
  const bool was_cancelled = std::exchange(is_cancelled_, path_exists(ledger_.home().run(series_.id).cancel_request()));
  if (is_cancelled_ && !was_cancelled) {
    for (const std::string& id : each_of(live_ + stalled_, &RunRecord::id) + resting_.ids())
      request_cancel(ledger_.home(), ledger_.node_ids(id));
  }
  std::vector<RunRecord> ended;
  for (const RunRecord& before : std::exchange(live_, {})) {
    Follower& follower = followers_.at(before.id);
    RunRecord run;
    bool is_live = false;
    try {
      run = follower.keep_going();
      is_live = run.life.stage < Stage::kReleased;
      if (!is_live && run.kind != RunKind::kHolder) troubles_in_a_row_ = 0;
    } catch (const Stalled& error) {
      stalled_.push_back(run = follower.run());
      if (run.life.stage < Stage::kRunning) resting_.forget_those_waiting_for(run.id);
      note_trouble(run.job.name, error);
    }
    follower.catch_up();
    // Its user may have ended the series there, which must then not go on here.
    if (is_known_only_elsewhere(run.life.outcome) && series_.is_launched_here()) is_taken_elsewhere_ = true;
    if (run.life.stage != before.life.stage) vigil_.note_news();
    (is_live ? live_ : ended).push_back(run);
    if (!is_live) followers_.erase(run.id);
  }
  share_connections();
  show_setbacks();
  return ended;
}

std::optional<double> ActiveRuns::money_left() {
  std::optional<double> left = series_.job.limits.cap_on_work();
  for (const std::string& id : left ? ledger_.ids_in_series(series_.id) : Words()) {
    const RunRecord run = ledger_.run(id);
    const MachineRecord machine = ledger_.machine(run.machine_id);
    const bool may_spend_more = !run.is_guest() && run.life.stage < Stage::kReleased;
    const double share = may_spend_more ? run.job.limits.max_cost.value_or(0) / run.job.nodes : 0;
    *left -= std::max(machine.bill.total(now()).value_or(0),
                      machine.is_idle() ? machine.bill.total(*machine.keep.idle_until).value_or(0) : share);
  }
  return left ? std::optional(std::max(*left, 0.0)) : std::nullopt;
}

void ActiveRuns::carry_on_from(Words earlier_runs, Words variables) {
  earlier_runs_ = std::move(earlier_runs);
  variables_ = std::move(variables);
}

LaunchPlan ActiveRuns::plan_for(const Member& member) {
  Job job = member.job;
  job.env = variables_ + job.env;
  LaunchPlan plan = plan_run(job);
  plan.run.reuse.overlays = earlier_runs_;
  plan.run.series_id = series_.id;
  plan.run.member_number = member.number;
  plan.run.reuse.setup_key = member.setup_key;
  plan.run.project = member.project;
  plan.run.totals.upload_bytes = member.upload_bytes;
  for (const std::string& id : earlier_runs_) plan.run.totals.upload_bytes += ledger_.whole_run(id).totals.result_bytes;
  plan.ready_snapshot = ledger_.home().run(series_.id).snapshot() / member.snapshot;
  return plan;
}

void ActiveRuns::start(LaunchPlan& plan, Member* member) {
  plan.payload.notify = notify_;
  if (member != nullptr) withdraw_results(ledger_, series_.id, *member);
  auto supervisors = launch(ledger_, plan, {}, [&] {
    if (member == nullptr) return;
    member->state = Member::State::kLaunched;
    member->run_id = plan.run.id;
    ledger_.put_member(series_.id, *member);
  });
  follow(plan.run).take_over(std::move(supervisors), plan.payload);
}

bool ActiveRuns::start_within_cap(LaunchPlan& plan, Member& member) {
  try {
    plan_machine(plan, ledger_.home(), {});
  } catch (const CapTooSmall& error) {
    skip(member, Outcome::kLimit, {fmt::format("too little of {} is left for it", error.what_is_short())});
    return false;
  }
  start(plan, &member);
  return true;
}

void ActiveRuns::submit(std::vector<std::pair<LaunchPlan, Member>> members) {
  LaunchPlan& first = members.front().first;
  for (auto& each : members) plan_machine(each.first, ledger_.home(), {});
  std::vector<Fd> locks;
  ledger_.atomically([&] {
    for (auto& [plan, member] : members) {
      if (&plan != &first) plan.run.queue.submitter_id = first.run.id;
      withdraw_results(ledger_, series_.id, member);
      std::vector<Fd> own = enter_run(ledger_, plan, {}, {});
      if (locks.empty()) locks = std::move(own);
      member.state = Member::State::kLaunched;
      member.run_id = plan.run.id;
      ledger_.put_member(series_.id, member);
    }
  });
  first.payload.notify = notify_;
  locks.resize(1);
  submitters_.insert(first.run.id);
  Follower& follower = follow(first.run);
  follower.set_payload(first.payload);
  follower.take_over({ledger_.home(), first.run.id, std::move(locks.front()), SupervisorMode::kFull, first.payload},
                     first.payload);
  for (const auto& [plan, member] : std::span(members).subspan(1)) resting_.add(plan.run);
}

bool ActiveRuns::is_submitting() const {
  return std::ranges::any_of(live_, [](const RunRecord& run) {
    return traits_of(run.job).is_queued && run.queue.submitter_id.empty() && run.life.stage < Stage::kRunning;
  });
}

void ActiveRuns::skip(Member& member, Outcome outcome, const Problem& why) {
  member.state = Member::State::kSkipped;
  member.skipped_as = outcome;
  member.why_skipped = why;
  ledger_.put_member(series_.id, member);
}

}  // namespace rrun
