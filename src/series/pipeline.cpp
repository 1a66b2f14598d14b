#include "series/pipeline.hpp"

#include "base/files.hpp"
#include "job/target.hpp"
#include "ledger/nodes.hpp"

#include "series/series_plan.hpp"
#include "series/stage_cache.hpp"
#include "supervise/session/stored_results.hpp"

namespace rrun {
namespace {

void reuse(Crew& crew, Member& stage, const RunRecord& earlier) {
  copy_cached_results(crew.ledger(), crew.series().id, stage, earlier);
  stage.state = Member::State::kCached;
  stage.run_id = earlier.id;
  crew.ledger().put_member(crew.series().id, stage);
  crew.events().note(
      fmt::format("Stage {} has not changed since run {}; --rerun runs it all the same", stage.name, earlier.id));
}

void begin_stage(Crew& crew, Member& stage, const Words& earlier_runs) {
  unlink_from_other_run(crew.ledger(), stage.job.results);
  if (const auto equal = crew.series().reruns ? std::nullopt : find_equal_run(crew.ledger(), stage, earlier_runs))
    return reuse(crew, stage, *equal);
  LaunchPlan plan = crew.plan_for(stage);
  plan.run.overlays = earlier_runs;
  for (const std::string& id : earlier_runs)
    plan.run.upload_bytes += combine_nodes(crew.ledger().nodes(id)).result_bytes;
  std::optional<double>& cap = plan.run.job.limits.max_cost;
  if (const auto left = is_ec2(stage.job.on) ? crew.money_left() : std::nullopt)
    cap = std::min(*left, cap.value_or(*left));
  try {
    plan_machine(plan, crew.ledger().home(), {});
  } catch (const CapTooSmall&) {
    return crew.skip(stage, Outcome::kLimit, {"too little of --max-cost is left for it"});
  }

  crew.start(plan, &stage);
}

// Returns whether it has succeeded.
bool see_stage_through(Crew& crew, Member& stage, const Words& earlier_runs) {
  while (true) {
    crew.refresh();
    if (stage.state == Member::State::kPending && crew.is_cancelled()) crew.skip(stage, Outcome::kCancelled, {});
    if (stage.state == Member::State::kPending) begin_stage(crew, stage, earlier_runs);
    if (stage.state == Member::State::kSkipped) return false;
    for (; crew.is_live(stage.run_id); crew.refresh()) crew.rest();
    crew.throw_if_troubled();
    const RunRecord run = combine_nodes(crew.ledger().nodes(stage.run_id));
    // The next stage is sent what is here.
    for (const std::string& id : crew.ledger().node_ids(run.id)) bring_from_store(crew.ledger(), id, Portion::kAll, {});
    if (!run.may_be_repeated) return run.life.outcome == Outcome::kSucceeded;
    stage.state = Member::State::kPending;
  }
}

}  // namespace

void run_pipeline(Crew& crew) {
  Words earlier_runs;
  bool all_succeeded = true;
  for_each_member(crew.ledger(), crew.series().id, [&](Member& stage) {
    if (!all_succeeded) return crew.skip(stage, Outcome::kNone, {"an earlier stage did not succeed"});
    all_succeeded = see_stage_through(crew, stage, earlier_runs);
    earlier_runs.push_back(stage.run_id);
  });
}

}  // namespace rrun
