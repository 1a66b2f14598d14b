#include "series/series_requests.hpp"

#include <algorithm>

#include "control/follower.hpp"
#include "series/resting_runs.hpp"
#include "series/series_plan.hpp"
#include "target/registry.hpp"

namespace rrun {

bool is_handed_over(Ledger& ledger, const RunRecord& series) {
  if (series.life.stage > Stage::kRunning || !series.controller.id.empty()) return true;
  const bool is_stage = series.kind == RunKind::kPipeline;
  if (is_stage && first_refused(ledger, series)) return true;
  std::string place;            // of the last stage that is in a queue
  std::optional<Member> first;  // that is to run
  for (int number = 1; const auto member = ledger.member(series.id, number); ++number) {
    const bool is_skipped = member->state == Member::State::kSkipped;
    if (member->state == Member::State::kCached || (is_stage && !first && is_skipped)) continue;
    if (!first) first = member;
    // This computer chooses the best trial, and it sends the results of the earlier stages to the trials.
    if (is_stage && member->stage != first->stage) return true;
    const bool is_queued = traits_of(member->job).is_queued;
    if (is_stage && (!is_queued || (!place.empty() && place != place_on_cluster(member->job)))) return true;
    if (!is_queued || is_skipped) continue;
    if (member->state == Member::State::kPending || ledger.run(member->run_id).life.stage < Stage::kRunning)
      return false;
    place = place_on_cluster(member->job);
  }
  return true;
}

std::optional<RunRecord> first_refused(Ledger& ledger, const RunRecord& run) {
  for (int number = 1; const auto member = ledger.member(run.id, number); ++number) {
    if (member->state != Member::State::kLaunched || !traits_of(member->job).is_queued) continue;
    RunRecord own = ledger.run(member->run_id);
    if (own.life.stage > Stage::kRunning && own.queue.submitted_at == Instant()) return own;
  }
  return std::nullopt;
}

void with_supervisor(Ledger& ledger, const RunRecord& member, const std::function<void()>& errand) {
  const bool was_resting = traits_of(member.job).is_queued && !is_supervised(ledger.home().run(member.id));
  errand();
  for (const RunRecord& node : was_resting ? ledger.nodes(member.id) : std::vector<RunRecord>()) {
    if (node.life.stage == Stage::kRunning) supervisor_runner->kill(ledger.home().run(node.id));
  }
}

void extend_series(Ledger& ledger, const std::string& series_id, const Extension& extension,
                   const CancelCheck& cancel_check) {
  const RunRecord before = ledger.run(series_id);
  if (before.life.stage > Stage::kRunning)
    throw Error(fmt::format("run {} cannot be extended, because it is over", series_id),
                "`rrun retry` runs what did not succeed.");
  std::optional<double> cap;
  ledger.atomically([&] {
    const auto raise_cap = [&](RunRecord& run) {
      raise_limits(run.job.limits, {.max_cost = extension.max_cost, .for_controller = extension.for_controller});
    };
    cap = ledger.update_run(series_id, raise_cap).job.limits.cap_on_work();
    for_each_member(ledger, series_id, [&](Member& member) {
      if (!has_limit_of_queue(member.job)) raise_limits(member.job.limits, {.max_time = extension.max_time});
      ledger.put_member(series_id, member);
    });
  });

  std::vector<RunRecord> live = those_of(ledger.unsettled_in_series(series_id), [](const RunRecord& run) {
    return run.node.number == 0 && run.life.stage <= Stage::kRunning && !run.life.parked &&
           run.kind != RunKind::kController;
  });
  // Holders first, since their guests' terms follow from theirs.
  std::stable_partition(live.begin(), live.end(), [](const RunRecord& run) { return !run.is_guest(); });
  const auto machines = static_cast<double>(std::ranges::count_if(live, has_own_machine));
  for (const RunRecord& run : live) {
    Extension own{.max_time = extension.max_time, .disk = has_own_machine(run) ? extension.disk : ""};
    if (run.kind == RunKind::kHolder && !own.max_time.empty() && !is_one_of(own.max_time.substr(0, 1), {"+", "n"}))
      own.max_time.insert(0, "+");
    if (has_own_machine(run) && cap != before.job.limits.cap_on_work())
      own.max_cost =
          cap ? fmt::format("+{:.6f}", std::max(*cap - before.job.limits.cap_on_work().value_or(0), 0.0) / machines)
              : "none";
    const int request = request_extension(ledger, ledger.node_ids(run.id), own);
    Follower follower(ledger, ledger.node_ids(run.id));
    Problem problem;
    with_supervisor(ledger, run, [&] {
      problem = follower.follow_to_answer(&Requests::extend, request, cancel_check).requests.extend.problem;
    });
    if (problem.message != kTooLateToExtend) throw_if_set(problem);
  }
}

}  // namespace rrun
