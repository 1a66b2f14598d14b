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
    if (is_new) follow(run).skip_past_events();
    if (is_new && is_cancelled_) request_cancel(ledger_.home(), ledger_.node_ids(run.id));
  }
}

// Whoever follows a pipeline sees its stages' events. Of a sweep's runs, the warnings are passed on, each text once.
Follower& ActiveRuns::follow(const RunRecord& run) {
  Audience audience;
  if (series_.kind == RunKind::kSweep) {
    audience.event = [this, name = run.job.name](const Event& event, std::string_view /*line*/) {
      if (event.type == "warning" && warnings_.insert(event.message).second)
        events_.warn(fmt::format("{}: {}", name, event.message));
    };
  }
  live_.push_back(run);
  last_news_at_ = now();
  return followers_.try_emplace(run.id, ledger_, ledger_.node_ids(run.id), audience).first->second;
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

void ActiveRuns::rest() const { pause(std::clamp<Seconds>((now() - last_news_at_) / 100, 10ms, 250ms)); }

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
    for (const RunRecord& run : live_ + stalled_) request_cancel(ledger_.home(), ledger_.node_ids(run.id));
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
      note_trouble(run.job.name, error);
    }
    follower.catch_up();
    // Its user may have ended the series there, which must then not go on here.
    if (is_known_only_elsewhere(run.life.outcome) && series_.is_launched_here()) is_taken_elsewhere_ = true;
    if (run.life.stage != before.life.stage) last_news_at_ = now();
    (is_live ? live_ : ended).push_back(run);
    if (!is_live) followers_.erase(run.id);
  }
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

LaunchPlan ActiveRuns::plan_for(const Member& member) {
  LaunchPlan plan = plan_run(member.job);
  plan.run.series_id = series_.id;
  plan.run.member_number = member.number;
  plan.run.reuse.setup_key = member.setup_key;
  plan.run.project = member.project;
  plan.run.totals.upload_bytes = member.upload_bytes;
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

void ActiveRuns::skip(Member& member, Outcome outcome, const Problem& why) {
  member.state = Member::State::kSkipped;
  member.skipped_as = outcome;
  member.why_skipped = why;
  ledger_.put_member(series_.id, member);
}

}  // namespace rrun
