#include "analysis/run_metrics.hpp"

#include <set>

#include "metrics/journal.hpp"
#include "metrics/reader.hpp"
#include "sync/results.hpp"
#include "sync/results_folder.hpp"

namespace rrun {
namespace {

// Those that the run itself has brought back, and that nothing has replaced since.
MetricFiles files_among_results(const RunRecord& node, const RunFiles& own) try {
  MetricFiles files;
  // A dev machine has no receipt, and `gc` may have pruned one.
  if (node.kind == RunKind::kDev || !path_exists(own.root)) files = metric_files_in(node.job.results);
  if (node.kind == RunKind::kDev)
    std::erase_if(files, [&](const auto& file) { return modified_at(file.second) < node.life.created_at; });
  if (!path_exists(own.receipt()) || !path_exists(node.job.results)) return files;
  ResultsFolder folder(node.job.results, own.receipt(), node.id, kNever);
  for (const Entry& entry : folder.received()) {
    if (!entry.is_file() || !may_hold_metrics(entry.path)) continue;
    if (const auto place = folder.place_of_untouched(entry.path)) files[entry.path] = *place;
  }
  return files;
} catch (const Error&) {
  return {};
}

// The journal has no end if the machine went while nobody watched, and is missing if an earlier release ran the job.
Curves curves_of_node(const RunRecord& node, const RunFiles& own) {
  JournalReader journal(own.metrics());
  journal.catch_up();
  const bool is_at_work = node.life.stage < Stage::kCollected && (journal.has_begun() || !node.life.started_at);
  Curves curves = journal.has_ended() || is_at_work ? Curves() : read_curves(files_among_results(node, own));
  curves.merge(journal.curves());
  return curves;
}

}  // namespace

Curves curves_of_run(Ledger& ledger, const std::string& run_id) {
  Curves curves;
  for (const RunRecord& node : run_id.empty() ? std::vector<RunRecord>() : ledger.nodes(run_id)) {
    if (!node.is_series()) curves.merge(curves_of_node(node, ledger.home().run(node.id)));
  }
  return curves;
}

Ranking rank(const std::vector<Contender>& contenders, const std::string& metric) {
  std::set<std::string> all;
  for (const Contender& contender : contenders) {
    for (const auto& each : contender.metrics) all.insert(each.first);
  }
  Ranking ranking{.names = {all.begin(), all.end()}};
  ranking.goal = choose_goal(metric, ranking.names);
  const auto merit = [&](std::size_t at) {
    return ranking.goal->better * contenders[at].metrics.at(ranking.goal->name);
  };
  for (std::size_t at = 0; ranking.goal && at < contenders.size(); ++at) {
    if (!contenders[at].has_succeeded || !contenders[at].metrics.contains(ranking.goal->name)) continue;
    if (!ranking.best || merit(at) > merit(*ranking.best)) ranking.best = at;
  }
  return ranking;
}

Problem why_unranked(const Ranking& ranking, const std::string& metric) {
  const std::string known = ranking.names.empty() ? "None has logged any metric that rrun can read."
                                                  : "They have logged " + some_of(ranking.names) + ".";
  if (metric.empty())
    return {"rrun is not sure which metric says what is better",
            known + " Name one with --metric NAME:min or NAME:max."};
  const std::string name = parse_goal(metric).name;
  return {"no trial has a value of " + in_quotes(name), suggest(name, ranking.names, known)};
}

}  // namespace rrun
