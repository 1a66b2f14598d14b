#include "series/pipeline.hpp"

#include "series/series_plan.hpp"
#include "series/stage_cache.hpp"
#include "supervise/session/stored_results.hpp"

namespace rrun {
namespace {

void begin_stage(ActiveRuns& active, Member& stage, const Words& earlier_runs) {
  if (take_from_cache(active.ledger(), active.series(), stage, earlier_runs)) {
    active.ledger().put_member(active.series().id, stage);
    return active.events().note(note_on_cached(stage));
  }
  LaunchPlan plan = active.plan_for(stage);
  plan.run.reuse.overlays = earlier_runs;
  for (const std::string& id : earlier_runs)
    plan.run.totals.upload_bytes += active.ledger().whole_run(id).totals.result_bytes;
  std::optional<double>& cap = plan.run.job.limits.max_cost;
  if (const auto left = traits_of(stage.job).bills ? active.money_left() : std::nullopt)
    cap = std::min(*left, cap.value_or(*left));
  active.start_within_cap(plan, stage);
}

// Returns whether it has succeeded.
bool run_stage(ActiveRuns& active, Member& stage, const Words& earlier_runs) {
  while (true) {
    active.refresh();
    if (stage.state == Member::State::kPending && active.is_cancelled()) active.skip(stage, Outcome::kCancelled, {});
    if (stage.state == Member::State::kPending) begin_stage(active, stage, earlier_runs);
    if (stage.state == Member::State::kSkipped) return false;
    for (; active.is_live(stage.run_id); active.refresh()) active.rest();
    active.throw_if_troubled();
    const RunRecord run = active.ledger().whole_run(stage.run_id);
    // The next stage is sent what is here.
    for (const std::string& id : active.ledger().node_ids(run.id))
      bring_from_store(active.ledger(), id, Portion::kAll, {});
    if (!run.attempt.may_be_repeated) return run.life.outcome == Outcome::kSucceeded;
    stage.state = Member::State::kPending;
  }
}

}  // namespace

void run_pipeline(ActiveRuns& active) {
  Words earlier_runs;
  bool all_succeeded = true;
  for_each_member(active.ledger(), active.series().id, [&](Member& stage) {
    if (!all_succeeded) return active.skip(stage, Outcome::kNone, {"an earlier stage did not succeed"});
    all_succeeded = run_stage(active, stage, earlier_runs);
    earlier_runs.push_back(stage.run_id);
  });
}

}  // namespace rrun
