#include "series/stage_cache.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "ledger/nodes.hpp"
#include "series/stages.hpp"
#include "transfer/copy_results.hpp"

namespace rrun {
namespace {

bool has_untouched_results(const Home& home, const RunRecord& run) {
  if (run.totals.only_in_store || !path_exists(home.run(run.id).receipt()) || !path_exists(run.job.results))
    return false;
  const ResultsFolder::Held held = open_results(run, home.run(run.id)).held();
  return held.edited.empty() && held.gone.empty() && held.places.empty();
}

// An earlier run of the same files and settings, on the results of the same runs, whose own results are untouched.
std::optional<RunRecord> find_equal_run(Ledger& ledger, const Member& stage, const Words& earlier_runs) {
  for (const Member& twin : ledger.members_like(stage.fingerprint)) {
    if (twin.run_id.empty()) continue;
    const std::vector<RunRecord> nodes = ledger.nodes(twin.run_id);
    RunRecord run = combine_nodes(nodes);
    const bool is_stopped_alike = run.life.was_stopped_early() && twin.job.metric == stage.job.metric &&
                                  twin.job.stops_early_from == stage.job.stops_early_from;
    const bool is_equal = run.life.stage >= Stage::kCollected &&
                          (run.life.outcome == Outcome::kSucceeded || is_stopped_alike) &&
                          run.reuse.overlays == earlier_runs;
    if (is_equal &&
        std::ranges::all_of(nodes, [&](const RunRecord& node) { return has_untouched_results(ledger.home(), node); }))
      return run;
  }
  return std::nullopt;
}

// Leaves the stage's results folder as running the stage would have.
void copy_cached_results(Ledger& ledger, const std::string& pipeline_id, const Member& stage, const RunRecord& equal) {
  for (const RunRecord& node : ledger.nodes(equal.id)) {
    RunRecord copy = node;
    copy.id = copy.series_id = pipeline_id;
    copy.job.results = results_of_node(stage.job.results, node.node.number);
    copy.life.created_at = kNever;  // so that all which is in the way is set aside
    if (std::error_code missing; fs::equivalent(copy.job.results, node.job.results, missing)) continue;
    if (!path_exists(node.job.results)) continue;  // it had none
    const Manifest entries = open_results(node, ledger.home().run(node.id)).held().entries;
    const RunFiles own{ledger.home().run(pipeline_id).root / "cached"};
    remove_tree(own.root);
    make_private_folder(own.root);
    ResultsFolder results = open_results(copy, own);
    for (const Entry& entry : entries) {
      if (entry.is_file()) results.stage_copy(entry, fs::path(node.job.results) / entry.path);
    }
    results.publish(entries);
    remove_tree(own.root);
  }
}

// Format 1 made a cached stage's folder a link to another run's, into which nothing may be written.
void unlink_from_other_run(Ledger& ledger, const fs::path& results) {
  if (!fs::is_symlink(results)) return;
  const fs::path target = fs::read_symlink(results);
  const auto is_its_target = [&](const RunRecord& run) { return !run.series_id.empty() && run.job.results == target; };
  if (std::ranges::any_of(ledger.runs(), is_its_target)) fs::remove(results);
}

// Whether trials of that stage have succeeded in that pipeline, and all of them are among `run_ids`.
bool has_winners_among(Ledger& ledger, const std::string& pipeline_id, const std::string& stage,
                       const std::set<std::string>& run_ids) {
  Words winners;
  for_each_member(ledger, pipeline_id, [&](const Member& trial) {
    if (trial.stage == stage && !trial.run_id.empty() &&
        ledger.whole_run(trial.run_id).life.outcome == Outcome::kSucceeded)
      winners.push_back(trial.run_id);
  });
  return !winners.empty() && std::ranges::all_of(winners, [&](const std::string& id) { return run_ids.contains(id); });
}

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

bool take_from_cache(Ledger& ledger, const RunRecord& pipeline, std::span<Member> stage, const Words& earlier_runs) {
  std::vector<std::pair<Member*, RunRecord>> equals;
  std::set<std::string> run_ids;
  for (Member& member : stage) {
    run_ids.insert(member.run_id);
    if (member.state != Member::State::kPending) continue;
    unlink_from_other_run(ledger, member.job.results);
    if (const auto equal = pipeline.series.reruns ? std::nullopt : find_equal_run(ledger, member, earlier_runs)) {
      equals.emplace_back(&member, *equal);
      run_ids.insert(equal->id);
    }
  }
  // A trial that was stopped might be the best of today's, unless those that have beaten it are among them.
  std::map<std::string, bool> is_beaten_in;
  std::erase_if(equals, [&](const auto& each) {
    const auto& [trial, equal] = each;
    if (!equal.life.was_stopped_early()) return false;
    if (!is_beaten_in.contains(equal.series_id))
      is_beaten_in[equal.series_id] = has_winners_among(ledger, equal.series_id, trial->stage, run_ids);
    return !is_beaten_in[equal.series_id];
  });
  for (const auto& [member, equal] : equals) {
    copy_cached_results(ledger, pipeline.id, *member, equal);
    member->state = Member::State::kCached;
    member->run_id = equal.id;
  }
  return !equals.empty();
}

std::string note_on_cached(std::span<const Member> stage) {
  const auto cached = static_cast<std::size_t>(std::ranges::count(stage, Member::State::kCached, &Member::state));
  if (cached == 0) return {};
  if (stage.front().is_trial())
    return fmt::format("Stage {}: {} of {} had run already; --rerun runs them anyway", stage.front().stage, cached,
                       count_of(stage.size(), "trial"));
  return fmt::format("Stage {} has not changed since run {}; --rerun runs it anyway", stage.front().name,
                     stage.front().run_id);
}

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
