#include "series/stage_cache.hpp"

#include <algorithm>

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
    const bool is_equal = run.life.stage >= Stage::kCollected && run.life.outcome == Outcome::kSucceeded &&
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

}  // namespace

bool take_from_cache(Ledger& ledger, const RunRecord& pipeline, Member& stage, const Words& earlier_runs) {
  unlink_from_other_run(ledger, stage.job.results);
  const auto equal = pipeline.series.reruns ? std::nullopt : find_equal_run(ledger, stage, earlier_runs);
  if (!equal) return false;
  copy_cached_results(ledger, pipeline.id, stage, *equal);
  stage.state = Member::State::kCached;
  stage.run_id = equal->id;
  return true;
}

std::string note_on_cached(const Member& stage) {
  return fmt::format("Stage {} has not changed since run {}; --rerun runs it anyway", stage.name, stage.run_id);
}

}  // namespace rrun
