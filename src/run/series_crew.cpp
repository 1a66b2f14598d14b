#include "run/series_crew.hpp"

#include <sys/wait.h>

#include "base/files.hpp"
#include "ledger/nodes.hpp"
#include "run/requests.hpp"

namespace rrun {

Crew::Crew(Ledger& ledger, const std::string& series_id)
    : ledger_(ledger), series_(ledger.run(series_id)), events_(ledger.home().run(series_id)) {
  for (const RunRecord& run : ledger.unsettled_in_series(series_id)) {
    if (run.node > 0) continue;
    live_.push_back(run);
    followers_.try_emplace(run.id, ledger, ledger.node_ids(run.id));
  }
}

std::vector<RunRecord> Crew::refresh() {
  while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;  // supervisors that have ended
  series_ = ledger_.run(series_.id);
  const bool was_cancelled = std::exchange(is_cancelled_, path_exists(ledger_.home().run(series_.id).cancel_request()));
  for (const RunRecord& run : is_cancelled_ && !was_cancelled ? live_ : std::vector<RunRecord>())
    request_cancel(ledger_.home(), ledger_.node_ids(run.id));
  std::vector<RunRecord> ended;
  for (const RunRecord& before : std::exchange(live_, {})) {
    const RunRecord run = followers_.at(before.id).keep_going();
    (run.life.stage < Stage::kReleased ? live_ : ended).push_back(run);
    if (run.life.stage >= Stage::kReleased) followers_.erase(run.id);
  }
  return ended;
}

std::optional<double> Crew::money_left() {
  std::optional<double> left = series_.job.limits.max_cost;
  for (const std::string& id : left ? ledger_.ids_in_series(series_.id) : Words()) {
    const RunRecord run = ledger_.run(id);
    const MachineRecord machine = ledger_.machine(run.machine_id);
    const bool may_spend_more = !run.is_guest() && run.life.stage < Stage::kReleased;
    const double share = may_spend_more ? run.job.limits.max_cost.value_or(0) / run.job.nodes : 0;

    *left -= std::max(machine.bill.total(now()).value_or(0),
                      machine.is_idle() ? machine.bill.total(*machine.idle_until).value_or(0) : share);
  }
  return left ? std::optional(std::max(*left, 0.0)) : std::nullopt;
}

LaunchPlan Crew::plan_for(const Member& member) {
  LaunchPlan plan = plan_run(member.job);
  plan.run.series_id = series_.id;
  plan.run.setup_key = member.setup_key;
  plan.run.upload_bytes = member.upload_bytes;
  plan.ready_snapshot = ledger_.home().run(series_.id).snapshot() / member.snapshot;
  return plan;
}

void Crew::start(const LaunchPlan& plan, Member* member) {
  auto supervisors = launch(ledger_, plan, {}, [&] {
    if (member == nullptr) return;
    member->state = Member::State::kLaunched;
    member->run_id = plan.run.id;
    ledger_.put_member(series_.id, *member);
  });
  live_.push_back(plan.run);
  followers_.try_emplace(plan.run.id, ledger_, ledger_.node_ids(plan.run.id))
      .first->second.take_over(std::move(supervisors), plan.payload);
}

void Crew::skip(Member& member, Outcome outcome, const Problem& why) {
  member.state = Member::State::kSkipped;
  member.skipped_as = outcome;
  member.why_skipped = why;
  ledger_.put_member(series_.id, member);
}

}  // namespace rrun
