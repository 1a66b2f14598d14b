#include "series/pipeline.hpp"

#include "control/requests.hpp"
#include "series/series_plan.hpp"
#include "series/stage_cache.hpp"
#include "series/stages.hpp"
#include "series/sweep.hpp"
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

// What a stage gets from those before it.
struct Earlier {
  Words runs;
  Words variables;  // the values of the best trials
};

bool use_cache(ActiveRuns& active, std::span<Member> stage, const Earlier& earlier) {
  if (!take_from_cache(active.ledger(), active.series(), stage, earlier.runs)) return false;
  active.ledger().atomically([&] {
    for (const Member& member : stage) active.ledger().put_member(active.series().id, member);
  });
  active.events().note(note_on_cached(stage));
  return true;
}

void begin_stage(ActiveRuns& active, Member& stage, const Earlier& earlier) {
  if (use_cache(active, {&stage, 1}, earlier)) return;
  active.carry_on_from(earlier.runs, earlier.variables);
  LaunchPlan plan = active.plan_for(stage);
  std::optional<double>& cap = plan.run.job.limits.max_cost;
  if (const auto left = traits_of(stage.job).bills ? active.money_left() : std::nullopt)
    cap = std::min(*left, cap.value_or(*left));
  if (!traits_of(stage.job).is_queued) return void(active.start_within_cap(plan, stage));
  plan.run.queue.stages_there = stages_on_same_cluster(active, stage, earlier.runs);
  plan.run.queue.series_ends_with = active.ledger().member(active.series().id, stage.number + 1) ? 0 : 1;
  active.submit({{plan, stage}});
  stage = active.ledger().member(active.series().id, stage.number).value();
}

// The stages that follow this one on its cluster wait for it there, and not here.
void submit_later_stages(ActiveRuns& active, const Member& stage, Earlier earlier) {
  for (Member last = stage; traits_of(last.job).is_queued;) {
    for (; active.is_submitting(); active.refresh()) active.rest();
    std::optional<Member> next = active.ledger().member(active.series().id, last.number + 1);
    const bool is_there = active.is_live(last.run_id) && active.ledger().run(last.run_id).life.stage == Stage::kRunning;
    if (!next || next->is_trial() || !is_there || active.is_cancelled() ||
        place_on_cluster(next->job) != place_on_cluster(last.job))
      return;
    earlier.runs.push_back(last.run_id);
    if (next->state == Member::State::kPending) begin_stage(active, *next, earlier);
    last = *next;
  }
}

// Also one that waits in a queue.
void skip_stage(ActiveRuns& active, Member& stage, Outcome outcome, const Problem& why) {
  const bool is_live = stage.state == Member::State::kLaunched && active.is_live(stage.run_id);
  if (is_live) request_cancel(active.ledger().home(), active.ledger().node_ids(stage.run_id));
  for (; is_live && active.is_live(stage.run_id); active.refresh()) active.rest();
  active.throw_if_troubled();
  active.skip(stage, outcome, why);
}

// The next stage is sent what is here.
void bring_results_here(ActiveRuns& active, const std::string& run_id) {
  for (const std::string& id : active.ledger().node_ids(run_id))
    bring_from_store(active.ledger(), id, Portion::kAll, {});
}

// Returns whether it has succeeded.
bool run_stage(ActiveRuns& active, Member& stage, const Earlier& earlier) {
  while (true) {
    active.refresh();
    if (stage.state == Member::State::kPending && active.is_cancelled()) active.skip(stage, Outcome::kCancelled, {});
    if (stage.state == Member::State::kPending) begin_stage(active, stage, earlier);
    if (stage.state == Member::State::kSkipped) return false;
    submit_later_stages(active, stage, earlier);
    for (; active.is_live(stage.run_id); active.refresh()) active.rest();
    active.throw_if_troubled();
    const RunRecord run = active.ledger().whole_run(stage.run_id);

    bring_results_here(active, run.id);
    if (!run.attempt.may_be_repeated) return run.life.outcome == Outcome::kSucceeded;
    stage.state = Member::State::kPending;
  }
}

void run_matrix(ActiveRuns& active, std::vector<Member>& trials, const Earlier& earlier) {
  Ledger& ledger = active.ledger();
  const std::string& id = active.series().id;
  use_cache(active, trials, earlier);
  // A supervisor that begins again must leave the machines of a later stage alone.
  const std::optional<Member> next = ledger.member(id, trials.back().number + 1);
  const auto is_open = [&](const Member& trial) {
    return trial.state == Member::State::kPending || active.is_live(trial.run_id);
  };
  if (has(trials, true, &Member::is_best) ||
      (next && next->state == Member::State::kSkipped && std::ranges::none_of(trials, is_open)))
    return;
  active.carry_on_from(earlier.runs, earlier.variables);
  run_trials(active, trials.front().stage);
  trials = stage_at(ledger, id, trials.front().number);
}

// Says why if there is none.
Problem pass_on_best(ActiveRuns& active, std::vector<Member>& trials, Earlier& earlier) {
  const bool was_known = has(trials, true, &Member::is_best);
  for (const Member& trial : trials) {
    // Its metrics may be among its results.
    if (!was_known && trial.state == Member::State::kLaunched) bring_results_here(active, trial.run_id);
  }
  if (Problem why = mark_best(active.ledger(), trials)) return why;
  const Member& best = outcome_of(trials);
  for (const std::string& param : best.params)
    earlier.variables.push_back("RRUN_BEST_" + to_upper(split_assignment(param).name) + param.substr(param.find('=')));
  if (was_known) return {};
  active.ledger().put_member(active.series().id, best);
  active.events().note(
      fmt::format("The next stage gets the files of {} ({})", best.name, printable(join(best.params, " "))));
  return {};
}

}  // namespace

void run_pipeline(ActiveRuns& active) {
  Ledger& ledger = active.ledger();
  Earlier earlier;
  Problem obstacle;  // to all stages that are left
  Outcome outcome = Outcome::kNone;
  std::vector<Member> stage;
  for (int number = 1; !(stage = stage_at(ledger, active.series().id, number)).empty();
       number = stage.back().number + 1) {
    if (obstacle) {
      for (Member& member : stage) skip_stage(active, member, outcome, obstacle);
      continue;
    }

    if (stage.front().is_trial()) {
      run_matrix(active, stage, earlier);
      if (!ledger.member(active.series().id, stage.back().number + 1)) return;
      obstacle = active.is_cancelled() && !has(stage, true, &Member::is_best) ? Problem{"the run was cancelled"}
                                                                              : pass_on_best(active, stage, earlier);
      if (obstacle) outcome = active.is_cancelled() ? Outcome::kCancelled : Outcome::kFailed;
    } else if (!run_stage(active, stage.front(), earlier)) {
      obstacle = {"an earlier stage did not succeed"};
    }
    earlier.runs.push_back(outcome_of(stage).run_id);
  }
}

}  // namespace rrun
