#include "series/from_stage.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "series/stage_cache.hpp"
#include "series/stages.hpp"
#include "transfer/copy_results.hpp"

namespace rrun {
namespace {

// The members of `pipeline` that stand for these. A trial that it lacks, or that has failed there, is skipped.
std::optional<std::vector<Member>> counterparts(Ledger& ledger, const RunRecord& pipeline,
                                                std::vector<Member> members) {
  std::map<std::pair<std::string, Words>, Member> theirs;
  for_each_member(ledger, pipeline.id, [&](const Member& each) { theirs[{each.stage_name(), each.params}] = each; });
  // The pipeline from which it has borrowed them may be older than another in which they have run.
  const std::string last = members.back().stage_name();
  if (std::ranges::any_of(theirs, [&](auto& each) { return each.first.first == last && is_borrowed(each.second); }))
    return std::nullopt;
  for (const std::span<Member> stage : stages_of(members)) {
    bool has_succeeded = false;
    for (Member& member : stage) {
      const Member& twin = theirs[{member.stage_name(), member.params}];
      const bool has_run =
          twin.job.source == member.job.source && twin.state != Member::State::kSkipped && !twin.run_id.empty();
      const Lifecycle life = has_run ? ledger.whole_run(twin.run_id).life : Lifecycle();
      const bool is_taken = life.stage >= Stage::kCollected && life.has_done_its_part();
      has_succeeded = has_succeeded || (is_taken && life.outcome == Outcome::kSucceeded);
      member.state = is_taken ? Member::State::kCached : Member::State::kSkipped;
      member.run_id = is_taken ? twin.run_id : "";
      if (!is_taken) member.why_skipped = {"it is before --from-stage, and has no earlier results"};
    }
    if (!has_succeeded) return std::nullopt;
  }
  return members;
}

// They may have been edited, as they may be between two stages, but not by one of the `runs`.
void require_results(Ledger& ledger, const Member& stage, const std::vector<RunRecord>& runs) {
  const std::string from_there = "--from-stage " + shell_quote(stage.stage_name());
  for (const RunRecord& node : stage.run_id.empty() ? std::vector<RunRecord>() : ledger.nodes(stage.run_id)) {
    const RunFiles files = ledger.home().run(node.id);
    if (path_exists(files.root) && node.totals.result_files == 0) continue;
    const bool is_here = !node.totals.only_in_store && path_exists(files.receipt()) && path_exists(node.job.results);
    const ResultsFolder::Held held = is_here ? open_results(node, files).held() : ResultsFolder::Held();
    const auto later = std::ranges::find_if(runs, [&](const RunRecord& run) {
      return run.job.results == node.job.results && run.life.created_at > node.life.created_at &&
             run.totals.result_files > 0;
    });
    if (!held.edited.empty() && later != runs.end())
      throw Error(fmt::format("--from-stage: run {} has replaced the results of {} (run {}) in {}", later->id,
                              stage.name, node.id, printable(node.job.results)),
                  "Start from that stage: " + from_there);
    if (!is_here || !held.gone.empty() || !held.places.empty())
      throw Error(fmt::format("--from-stage: the results of {} (run {}) are not all in {}", stage.name, node.id,
                              printable(node.job.results)),
                  "Put them back, or start from that stage: " + from_there);
  }
}

}  // namespace

std::vector<Member> earlier_stages(const Home& home, const std::vector<Member>& members,
                                   const std::string& from_stage) {
  const std::vector<Member> before(members.begin(), std::ranges::find(members, from_stage, &Member::stage_name));
  if (before.empty()) return {};
  std::optional<Ledger> ledger;
  if (path_exists(home.ledger())) ledger.emplace(home);
  const std::vector<RunRecord> runs = ledger ? ledger->runs() : std::vector<RunRecord>();
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    const auto taken = run->kind == RunKind::kPipeline ? counterparts(*ledger, *run, before) : std::nullopt;
    if (!taken) continue;
    for (const Member& member : *taken) require_results(*ledger, member, runs);
    return *taken;
  }
  const bool has_matrix = std::ranges::any_of(before, &Member::is_trial);
  throw Error(fmt::format("--from-stage: no launch of this folder has got past the stage {}{}",
                          before.back().stage_name(), has_matrix ? " with any of today's matrix values" : ""),
              "Leave --from-stage out.");
}

Words take_earlier_stages(Ledger& ledger, const RunRecord& pipeline, std::vector<Member>& members,
                          const std::vector<Member>& taken) {
  std::ranges::copy(taken, members.begin());
  for (const Member& member : taken) {
    unlink_from_other_run(ledger, member.job.results);
    if (!member.run_id.empty()) copy_cached_results(ledger, pipeline.id, member, ledger.run(member.run_id));
  }
  return each_of(stages_of(taken), [&](std::span<const Member> stage) {
    const RunRecord run = ledger.run(std::ranges::find(stage, Member::State::kCached, &Member::state)->run_id);
    return fmt::format("Stage {} is taken as it was in run {}", stage.front().stage_name(),
                       stage.front().is_trial() ? run.series_id : run.id);
  });
}

}  // namespace rrun
