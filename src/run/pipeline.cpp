#include "run/pipeline.hpp"

#include "base/files.hpp"
#include "job/target.hpp"
#include "ledger/nodes.hpp"
#include "run/copy_results.hpp"
#include "run/series_plan.hpp"
#include "run/store.hpp"

namespace rrun {
namespace {

// An earlier run of the same files and settings, on the results of the same runs, whose own results are untouched.
std::optional<RunRecord> find_equal_run(Ledger& ledger, const Member& stage, const Words& earlier_runs) {
  for (const Member& twin : ledger.members_like(stage.fingerprint)) {
    if (twin.run_id.empty()) continue;
    RunRecord run = combine_nodes(ledger.nodes(twin.run_id));
    const RunFiles files = ledger.home().run(run.id);
    const bool is_here = run.life.stage >= Stage::kCollected && !run.only_in_store;
    if (!is_here || run.life.outcome != Outcome::kSucceeded || run.overlays != earlier_runs ||
        !path_exists(files.receipt()) || !path_exists(run.job.results))
      continue;
    ResultsFolder results = open_results(run, files);
    if (results.intact().size() == results.received().size()) return run;
  }
  return std::nullopt;
}

void reuse(Crew& crew, Member& stage, const RunRecord& earlier) {
  if (!path_exists(stage.job.results)) {
    fs::create_directories(fs::path(stage.job.results).parent_path());
    fs::create_directory_symlink(earlier.job.results, stage.job.results);
  }
  stage.state = Member::State::kCached;
  stage.run_id = earlier.id;
  crew.ledger().put_member(crew.series().id, stage);
  crew.events().note(
      fmt::format("Stage {} has not changed since run {}; --rerun runs it all the same", stage.name, earlier.id));
}

void begin_stage(Crew& crew, Member& stage, const Words& earlier_runs) {
  if (const auto equal = crew.series().reruns ? std::nullopt : find_equal_run(crew.ledger(), stage, earlier_runs))
    return reuse(crew, stage, *equal);
  LaunchPlan plan = crew.plan_for(stage);
  plan.run.overlays = earlier_runs;
  for (const std::string& id : earlier_runs) plan.run.upload_bytes += crew.ledger().run(id).result_bytes;
  std::optional<double>& cap = plan.run.job.limits.max_cost;
  if (const auto left = is_ec2(stage.job.on) ? crew.money_left() : std::nullopt)
    cap = std::min(*left, cap.value_or(*left));
  try {
    plan_machine(plan, crew.ledger().home(), {});
  } catch (const CapTooSmall&) {
    return crew.skip(stage, Outcome::kLimit, {"too little of --max-cost is left for it"});
  }
  if (fs::is_symlink(stage.job.results)) fs::remove(stage.job.results);  // to the results that it reused before
  crew.start(plan, &stage);
}

// Returns whether it has succeeded.
bool see_stage_through(Crew& crew, Member& stage, const Words& earlier_runs) {
  while (true) {
    crew.refresh();
    if (stage.state == Member::State::kPending && crew.is_cancelled()) crew.skip(stage, Outcome::kCancelled, {});
    if (stage.state == Member::State::kPending) begin_stage(crew, stage, earlier_runs);
    if (stage.state == Member::State::kSkipped) return false;
    for (; crew.is_live(stage.run_id); crew.refresh()) pause(20ms);
    const RunRecord run = combine_nodes(crew.ledger().nodes(stage.run_id));
    bring_from_store(crew.ledger(), run.id, Portion::kAll, {});  // the next stage is sent what is here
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
