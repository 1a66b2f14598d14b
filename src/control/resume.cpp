#include "control/resume.hpp"

#include "base/files.hpp"
#include "job/input.hpp"
#include "ledger/events.hpp"
#include "project/project_plan.hpp"
#include "sync/snapshot.hpp"
#include "transfer/copy_results.hpp"

namespace rrun {
namespace {

// Nobody works in such a folder, or edits a file of this size by hand. So two runs can share it.
constexpr std::uint64_t kSmallestShared = 16 * kMiB;
bool is_of_rrun(const RunRecord& run) { return contains(run.job.results, fmt::format("/{}/", kDefaultResultsFolder)); }

bool had_no_results(const Home& home, const RunRecord& run) {
  return run.totals.result_files == 0 && !path_exists(home.run(run.id).receipt());
}

// The members of a series start at different times, and must all find the same.
void refuse_if_changed(const RunRecord& earlier, const ResultsFolder::Held& held, const RunRecord& series) {
  const Instant since = series.life.created_at;
  const auto is_newer = [&](const Entry& entry) { return entry.modified_at() > since; };
  const auto has_lost_it_since = [&](const std::string& path) {
    fs::path folder = fs::path(earlier.job.results) / parent_of(path);
    while (!path_exists(folder)) folder = folder.parent_path();
    return modified_at(folder) > since;
  };
  if (std::ranges::none_of(held.entries, is_newer) && std::ranges::none_of(held.gone, has_lost_it_since)) return;
  throw Error(fmt::format("--resume: the results of run {} have changed since run {} began", earlier.id, series.id),
              "Launch it again, to start from what they are now.");
}

// Those results whose file in the job's folder the user has changed since the earlier launch.
std::set<std::string> superseded_results(const Home& home, const RunRecord& earlier, const Manifest& results,
                                         const Job& job, const Manifest& sent) {
  std::set<std::string> paths;
  for (const Entry& entry : results) {
    const Entry* todays = find_entry(sent, entry.path);
    if (todays != nullptr && todays->modified_at() > earlier.life.created_at &&
        todays->modified_ns != entry.modified_ns)
      paths.insert(entry.path);
  }
  // A change of branch and back gives a file a new time, and nothing else.
  const std::optional<GitState>& git = earlier.project.git;
  const std::string diff = paths.empty() ? "" : read_if_any(home.run(earlier.id).diff(), 4 * kMiB);
  if (paths.empty() || !git || (git->dirty != false && diff.empty())) return paths;
  for (const std::string& path : files_as_in_commit(job.source, git->commit)) {
    if (paths.contains(path) && !contains(diff, path)) paths.erase(path);
  }
  return paths;
}

}  // namespace

ResultsFolder::Held results_of(const Home& home, const RunRecord& run) {
  if (!path_exists(run.job.results)) {
    if (had_no_results(home, run)) return {};
    throw Error(fmt::format("--resume: the results of run {} are no longer in {}", run.id, printable(run.job.results)),
                "Put them back there.");
  }
  if (path_exists(home.run(run.id).root)) return open_results(run, home.run(run.id)).held();
  // Its receipt has gone with its logs.
  return {scan_tree(run.job.results, [](const Entry& entry) { return !name_of(entry.path).starts_with(".rrun-"); })};
}

RunRecord run_with_results(const Home& home, const std::string& reference, const std::string& option) {
  const auto found = path_exists(home.ledger()) ? Ledger(home).find_run(reference) : std::nullopt;
  if (!found) throw Error(fmt::format("{}: there is no run {}", option, in_quotes(reference)), "`rrun ls` lists them.");
  RunRecord run = found->node.number > 0 ? *found : Ledger(home).whole_run(found->id);
  const bool had_none = option == "--resume" && had_no_results(home, run);
  if (run.life.stage < Stage::kCollected || run.totals.only_in_store || run.controller.lacks_results() ||
      (!path_exists(run.job.results) && !had_none)) {
    throw Error(fmt::format("{}: the results of run {} are not all in {}", option, run.id, printable(run.job.results)),
                fmt::format("If it has not been collected: rrun wait {}", run.id));
  }
  return run;
}

bool resolve_resume(Job& job, const Home& home) {
  if (job.resume.empty()) return true;
  const RunRecord earlier = run_with_results(home, job.resume, "--resume");
  if (earlier.kind != RunKind::kJob) {
    throw Error(fmt::format("--resume: run {} is {}", earlier.id,
                            earlier.is_series() ? "a sweep or a pipeline" : "a machine, not a job"),
                earlier.is_series() ? fmt::format("Name one of the runs that `rrun show {}` lists.", earlier.id)
                                    : "Leave --resume out.");
  }
  if (!path_exists(home.run(earlier.id).root) && !is_of_rrun(earlier)) {
    throw Error(
        fmt::format("--resume: the logs of run {} were deleted, so it is not known which files of {} are its results",
                    earlier.id, printable(earlier.job.results)),
        "Copy them into the job's folder, or give them as an --input.");
  }
  job.resume = earlier.visible_id();
  std::error_code missing;
  return job.results != earlier.job.results && !fs::equivalent(job.results, earlier.job.results, missing);
}

Words doubts_about_resume(const Job& job, const std::string& reference, const Home& home) {
  if (job.resume.empty()) return {};
  const Job earlier = Ledger(home).run(job.resume).job;
  if (items_in(earlier.results).empty())
    return {fmt::format("Run {} left no results, so the job starts from the beginning", job.resume)};
  if (reference != "last" || earlier.source == job.source) return {};
  return {fmt::format("The last run, {}, was launched from another folder: {}", job.resume, printable(earlier.source))};
}

void take_over_results(Ledger& ledger, const RunRecord& run) {
  const RunFiles files = ledger.home().run(run.id);
  const Manifest sent =
      inside(run.project.subfolder, Snapshot(root_of(run.project, run.job), files.snapshot()).manifest());
  const Words links = those_of(
      each_of(run.job.inputs, [&](const std::string& text) { return place_in_source(run.job, parse_input(text)); }),
      [](const std::string& place) { return !place.empty(); });
  // Every node gets the shards of all, and of two files with one name its own.
  std::vector<RunRecord> nodes = ledger.nodes(run.job.resume);
  std::stable_partition(nodes.begin(), nodes.end(),
                        [&](const RunRecord& node) { return node.node.number == run.node.number; });
  std::map<std::string, Entry> entries;
  std::set<std::string> superseded;
  std::optional<ResultsFolder> results;
  for (const RunRecord& node : nodes) {
    ResultsFolder::Held held = results_of(ledger.home(), node);
    if (!run.series_id.empty()) refuse_if_changed(node, held, ledger.run(run.series_id));
    std::set<std::string> left_out = superseded_results(ledger.home(), node, held.entries, run.job, sent);
    superseded.insert(left_out.begin(), left_out.end());
    left_out.insert(links.begin(), links.end());
    left_out.merge(held.left_behind);
    if (!held.gone.empty())
      EventLog(files).warn(
          fmt::format("Results of run {} are no longer on this computer: {}", node.id, some_of(held.gone)));
    for (const Entry& entry : held.entries) {
      const fs::path file =
          fs::path(node.job.results) / (held.places.contains(entry.path) ? held.places[entry.path] : entry.path);
      const std::string parent(parent_of(entry.path));
      const bool has_place = parent.empty() || (entries.contains(parent) && entries[parent].is_folder());
      if (!has_place || left_out.contains(entry.path) || !entries.emplace(entry.path, entry).second) continue;
      if (!results) results.emplace(open_results(run, files));
      if (entry.is_file())
        results->stage_copy(entry, file, entry.size >= kSmallestShared && is_of_rrun(node) && is_of_rrun(run));
    }
  }
  if (results) results->publish(each_of(entries, [](const auto& each) { return each.second; }));
  if (!superseded.empty())
    EventLog(files).note(
        fmt::format("These files have changed here since run {}, so they are sent in place of its results: {}",
                    run.job.resume, some_of({superseded.begin(), superseded.end()})));
}

}  // namespace rrun
