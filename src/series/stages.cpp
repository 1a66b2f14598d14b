#include "series/stages.hpp"

#include "analysis/run_metrics.hpp"

namespace rrun {

std::vector<Member> stage_at(Ledger& ledger, const std::string& pipeline_id, int number) {
  std::vector<Member> stage;
  for (; const auto member = ledger.member(pipeline_id, number); ++number) {
    if (!stage.empty() && member->stage_name() != stage.front().stage_name()) break;
    stage.push_back(*member);
  }
  return stage;
}

Problem mark_best(Ledger& ledger, std::span<Member> trials) {
  if (has(trials, true, &Member::is_best)) return {};
  const auto is_elsewhere = [&](const Member& trial) {
    return trial.state == Member::State::kLaunched &&
           is_known_only_elsewhere(ledger.whole_run(trial.run_id).life.outcome);
  };
  if (std::ranges::any_of(trials, is_elsewhere))
    return {fmt::format("another computer has collected a trial of {}, so the best is not known here",
                        trials.front().stage)};
  const std::vector<Contender> contenders = each_of(trials, [&](const Member& trial) {
    const bool has_succeeded =
        trial.state != Member::State::kSkipped && ledger.whole_run(trial.run_id).life.outcome == Outcome::kSucceeded;
    return Contender{has_succeeded ? last_values(curves_of_run(ledger, trial.run_id)) : Metrics(), has_succeeded};
  });
  const Member& first = trials.front();
  if (!has(contenders, true, &Contender::has_succeeded)) return {"no trial of " + first.stage + " has succeeded"};
  const Ranking ranking = rank(contenders, first.job.metric);
  if (ranking.best) {
    trials[*ranking.best].is_best = true;
    return {};
  }
  const Problem why = why_unranked(ranking, first.job.metric);
  return {fmt::format("it needs the best trial of {}, but {}", first.stage, why.message),
          why.cure + " The next launch does not run the trials again for that."};
}

const Member& outcome_of(std::span<const Member> stage) {
  const auto best = std::ranges::find(stage, true, &Member::is_best);
  return best == stage.end() ? stage.front() : *best;
}

}  // namespace rrun
