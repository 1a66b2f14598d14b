#include "series/pipeline.hpp"

#include "control/requests.hpp"
#include "series/series_plan.hpp"
#include "series/stage_cache.hpp"
#include "supervise/session/stored_results.hpp"

namespace rrun {
namespace {

// The stages before `stage` that a scheduler has, and whose results it thus finds on that cluster.
Words stages_on_same_cluster(ActiveRuns& active, const Member& stage, const Words& earlier_runs) {
  Words there;
  for (auto id = earlier_runs.rbegin(); id != earlier_runs.rend() && traits_of(stage.job).is_queued; ++id) {
    const RunRecord run = active.ledger().run(*id);
    if (run.series_id != active.series().id || place_on_cluster(run.job) != place_on_cluster(stage.job)) break;
    there.insert(there.begin(), *id);
  }
  // What is all here can be sent from here, as after `rrun retry`, when the cluster has nothing any more.
  while (!there.empty() && !active.is_live(there.front())) there.erase(there.begin());
  return there;
}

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
  if (!traits_of(stage.job).is_queued) return void(active.start_within_cap(plan, stage));
  plan.run.queue.stages_there = stages_on_same_cluster(active, stage, earlier_runs);
  plan.run.queue.series_ends_with = active.ledger().member(active.series().id, stage.number + 1) ? 0 : 1;
  active.submit({{plan, stage}});
  stage = active.ledger().member(active.series().id, stage.number).value();
}

// The stages that follow this one on its cluster wait for it there, and not here.
void submit_later_stages(ActiveRuns& active, const Member& stage, Words earlier_runs) {
  for (Member last = stage; traits_of(last.job).is_queued;) {
    for (; active.is_submitting(); active.refresh()) active.rest();
    std::optional<Member> next = active.ledger().member(active.series().id, last.number + 1);
    const bool is_there = active.is_live(last.run_id) && active.ledger().run(last.run_id).life.stage == Stage::kRunning;
    if (!next || !is_there || active.is_cancelled() || place_on_cluster(next->job) != place_on_cluster(last.job))
      return;
    earlier_runs.push_back(last.run_id);
    if (next->state == Member::State::kPending) begin_stage(active, *next, earlier_runs);
    last = *next;
  }
}

// Also one that waits in a queue.
void skip_stage(ActiveRuns& active, Member& stage) {
  const bool is_live = stage.state == Member::State::kLaunched && active.is_live(stage.run_id);
  if (is_live) request_cancel(active.ledger().home(), active.ledger().node_ids(stage.run_id));
  for (; is_live && active.is_live(stage.run_id); active.refresh()) active.rest();
  active.throw_if_troubled();
  active.skip(stage, Outcome::kNone, {"an earlier stage did not succeed"});
}

// Returns whether it has succeeded.
bool run_stage(ActiveRuns& active, Member& stage, const Words& earlier_runs) {
  while (true) {
    active.refresh();
    if (stage.state == Member::State::kPending && active.is_cancelled()) active.skip(stage, Outcome::kCancelled, {});
    if (stage.state == Member::State::kPending) begin_stage(active, stage, earlier_runs);
    if (stage.state == Member::State::kSkipped) return false;
    submit_later_stages(active, stage, earlier_runs);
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
    if (!all_succeeded) return skip_stage(active, stage);
    all_succeeded = run_stage(active, stage, earlier_runs);
    earlier_runs.push_back(stage.run_id);
  });
}

}  // namespace rrun
