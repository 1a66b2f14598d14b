#include "series/reopening.hpp"

#include <set>

#include "base/files.hpp"
#include "series/from_stage.hpp"
#include "series/stages.hpp"

namespace rrun {
namespace {

// Another trial may turn out to be the best, so all stages after one that is run again are too.
void reopen_later_stages(std::vector<Member>& members) {
  bool is_outdated = false;
  for (const std::span<Member> stage : stages_of(members)) {
    const bool was_outdated =
        std::exchange(is_outdated, is_outdated || has(stage, Member::State::kPending, &Member::state));
    for (Member& member : is_outdated ? stage : std::span<Member>()) {
      member.is_best = false;
      if (was_outdated) member.state = Member::State::kPending;
    }
  }
}

}  // namespace

Dossier reopened_series(Ledger& ledger, const std::string& series_id, std::optional<int> number) {
  Dossier series{{ledger.records(series_id)}};
  RunRecord& run = series.runs.front().run;
  if (run.life.stage != Stage::kSettled)
    throw Error(fmt::format("run {} is not over", series_id), "Wait for it, or cancel it.");
  const fs::path snapshot = ledger.home().run(series_id).snapshot();
  std::set<std::string> stages_with_a_winner;
  std::map<int, bool> has_done_its_part;
  for_each_member(ledger, series_id, [&](const Member& member) {
    const Lifecycle life = member.state == Member::State::kSkipped ? Lifecycle() : ledger.whole_run(member.run_id).life;
    if (life.outcome == Outcome::kSucceeded) stages_with_a_winner.insert(member.stage);
    has_done_its_part[member.number] = life.has_done_its_part();
    series.members.push_back(member);
  });
  for (Member& member : series.members) {
    // A trial may have been stopped for one that then failed.
    const bool is_done = (has_done_its_part[member.number] && stages_with_a_winner.contains(member.stage)) ||
                         (run.kind == RunKind::kPipeline && is_borrowed(member));
    if (number ? member.number == *number : !is_done) member.state = Member::State::kPending;
    if (member.number == number) member.job.stops_early_from.reset();  // it was asked for by name
  }
  if (run.kind == RunKind::kPipeline) reopen_later_stages(series.members);
  if (has(series.members, Member::State::kPending, &Member::state) && !path_exists(snapshot)) {
    if (run.life.outcome != Outcome::kSucceeded)
      throw Error(fmt::format("the files of run {} are not on this computer", series_id),
                  "Retry it where it was launched.");
    throw Error("the files of the launch are no longer kept, since everything succeeded",
                "Launch it again, with just those values.");
  }
  run.life = {
      .stage = Stage::kRunning, .created_at = run.life.created_at, .started_at = run.life.started_at.value_or(now())};
  run.series.reruns = true;
  run.is_end_notified = false;
  run.sharing.standing = Standing::kLauncher;  // it has the files
  run.controller = {};
  return series;
}

bool reopen_series(Ledger& ledger, const std::string& series_id, std::optional<int> number) {
  bool has_work = false;
  ledger.atomically([&] {
    const Dossier series = reopened_series(ledger, series_id, number);
    has_work = has(series.members, Member::State::kPending, &Member::state);
    if (!has_work) return;
    fs::remove(ledger.home().run(series_id).cancel_request());
    ledger.put(series_id, series);
  });
  return has_work;
}

}  // namespace rrun
