#include "series/stage_cache.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "ledger/nodes.hpp"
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

}  // namespace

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

void unlink_from_other_run(Ledger& ledger, const fs::path& results) {
  if (!fs::is_symlink(results)) return;
  const fs::path target = fs::read_symlink(results);
  const auto is_its_target = [&](const RunRecord& run) { return !run.series_id.empty() && run.job.results == target; };
  if (std::ranges::any_of(ledger.runs(), is_its_target)) fs::remove(results);
}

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

}  // namespace rrun
