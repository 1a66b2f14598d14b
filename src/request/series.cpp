#include "request/series.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "request/matrix.hpp"
#include "request/request.hpp"

namespace rrun {
namespace {

namespace fs = std::filesystem;

// Of all members together, each of which is a whole job in memory and in the ledger.
constexpr std::size_t kMostSeriesValues = 1'000'000;
constexpr std::uint64_t kMostSeriesBytes = 32 * kMiB;

// Judged before any member is made. Each has all the `shared` settings, and some of its own.
void refuse_oversized_series(const Settings& shared, std::size_t members, std::size_t own_values, double own_bytes) {
  double bytes = own_bytes;
  for (const Setting& setting : shared) bytes += static_cast<double>(setting.value.size());
  if ((shared.size() + own_values) * members <= kMostSeriesValues &&
      bytes * static_cast<double>(members) <= static_cast<double>(kMostSeriesBytes)) {
    return;
  }
  throw Error(fmt::format("the settings of {} come to more than the limit of {} values or {}", count_of(members, "job"),
                          kMostSeriesValues, format_size(kMostSeriesBytes)),
              "Put long data in a file of the source folder, or launch fewer at a time.");
}

bool is_about_launching(const Setting& setting) {
  return is_of_a_sweep(setting) || is_one_of(setting.key, {"rerun", "from_stage", "detach", "dry_run", "wait_cleanup",
                                                           "quiet", "events", "notify", "controller"});
}

bool is_of_the_whole(const Setting& setting) {
  const bool names_a_place = is_one_of(setting.key, {"name", "results"}) && !contains(setting.value, "{");
  return setting.stage == 0 && (is_about_launching(setting) || names_a_place || setting.key == "max_cost");
}

LaunchRequest build_whole(Settings settings, const fs::path& working_folder) {
  const auto is_of_stages = [](const Setting& setting) { return is_one_of(setting.key, {"rerun", "from_stage"}); };
  LaunchRequest reruns;
  for (const Setting& setting : those_of(settings, is_of_stages)) find_option(setting.key)->apply(reruns, setting);
  std::erase_if(settings, is_of_stages);
  const bool is_named = has(settings, "name", &Setting::key);
  settings.push_back({std::string(kScriptKey), "true", "the series"});
  settings.push_back({"no_source", "true", "the series"});
  LaunchRequest whole = build_request(settings, working_folder);
  whole.rerun = reruns.rerun;
  whole.from_stage = reruns.from_stage;
  if (!is_named) whole.job.name.clear();
  return whole;
}

// Members may differ in their targets, so a setting is amiss only if none of them uses it.
void add_member(SeriesRequest& series, MemberJob member, Settings settings, const fs::path& working_folder) try {
  for (Setting& setting : settings) setting.from_file = true;
  const LaunchRequest request = build_request(settings, working_folder, series.is_pipeline);
  const auto subject = [](const std::string& warning) { return warning.substr(0, warning.find(" is not used")); };
  Words& unused = series.whole.warnings;
  if (series.members.empty()) unused = request.warnings;
  std::erase_if(unused, [&](auto& warning) { return !has(request.warnings, subject(warning), subject); });
  if (request.job.interactive)
    throw Error("-i gives stdin to one job, and this is one of several", "Launch that one by itself.");
  if (series.is_pipeline && !request.job.resume.empty())
    throw Error("a stage starts with the results of those before it, so it cannot --resume",
                "Give the run as an --input.");
  member.job = request.job;
  member.job.controller = series.whole.job.controller;
  member.is_named = has(settings, "name", &Setting::key);
  if (series.whole.job.name.empty()) series.whole.job.name = member.is_named ? "sweep" : member.job.name;
  series.members.push_back(std::move(member));
} catch (const Error& error) {
  throw Error(fmt::format("{}: {}", series.is_pipeline ? "stage " + member.name : printable(join(member.params, " ")),
                          error.what()),
              error.cure());
}

bool is_command(const Setting& setting) { return is_one_of(setting.key, {kCommandKey, kScriptKey}); }

// `sweep` has the settings that say which there are. `stage` is empty outside a pipeline.
void add_trials(SeriesRequest& series, const LaunchRequest& sweep, Settings shared, const std::string& stage,
                const fs::path& working_folder) {
  std::erase_if(shared, [](const Setting& setting) { return setting.is_default && setting.key.starts_with("keep"); });
  // Only the winning command counts when asking whether a name is used.
  const auto last = std::find_if(shared.rbegin(), shared.rend(), is_command);
  const std::string origin = last == shared.rend() ? "" : last->origin;
  std::erase_if(shared, [&](const Setting& setting) { return is_command(setting) && setting.origin != origin; });

  const auto sampling =
      sweep.samples ? std::optional(Sampling{static_cast<std::size_t>(*sweep.samples), sweep.seed}) : std::nullopt;
  const Matrix matrix(sweep.matrix, sampling, kMostTrials);
  const auto earlier =
      static_cast<std::size_t>(std::ranges::count_if(series.members, [](auto& each) { return !each.params.empty(); }));
  if (earlier + matrix.size() > kMostTrials)
    throw Error(fmt::format("the stages have more than the limit of {} trials", kMostTrials), "Give fewer values.");
  refuse_oversized_series(shared, earlier + matrix.size(), matrix.count_names(), matrix.mean_bytes_added(shared));
  if (const std::string range = matrix.unsampled_range(); !range.empty())
    series.warnings.push_back(
        fmt::format("{} is taken as one value. To draw from it as a range, give --samples N", in_quotes(range)));
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    const MemberJob trial{.name = fmt::format("{}trial-{}", stage.empty() ? "" : stage + "/", index + 1),
                          .params = matrix.trial(index),
                          .stage = stage,
                          .parallel = sweep.parallel.value_or(0)};
    add_member(series, trial, substitute(shared, trial.params), working_folder);
    Job& job = series.members.back().job;
    if (sweep.stop_early) job.stops_early_from = sweep.stop_early_after;
    if (job.longest_keep() > 0s)
      throw Error("a sweep reuses its machines between trials, but cannot keep them afterwards", "Leave --keep out.");
    if (!stage.empty() && job.limits.max_cost)
      throw Error(fmt::format("the stage {} has a matrix, so it cannot have a max_cost of its own", stage),
                  "Give that for the whole pipeline, or give max_time, which is for each trial.");
  }
}

// A stage's own keys win over the rest of its job file, and flags win over both.
void add_stage(SeriesRequest& series, Settings settings, const Settings& own, const fs::path& working_folder) {
  settings.insert(settings.end(), own.begin(), own.end());
  std::ranges::stable_sort(settings, {}, [](const Setting& each) { return std::pair(!each.from_file, each.stage); });
  std::string name;
  for (const Setting& setting : settings) {
    if (setting.stage > 0 && is_about_launching(setting) && !is_of_a_sweep(setting))
      throw Error(setting.origin + " cannot differ by stage", "Move it out of the stage.");
    if (setting.stage > 0 && setting.key == "name") name = setting.value;
  }
  if (!is_plain(name, "._- ") || name.starts_with('.') || has(series.members, name, &MemberJob::name) ||
      has(series.members, name, &MemberJob::stage)) {
    throw Error(fmt::format("{} cannot name a stage and its results folder", in_quotes(name)),
                "Give each stage a name of its own, of letters, digits, '.', '_' and '-'.");
  }
  std::erase_if(settings, [](const Setting& setting) { return setting.key == "name"; });
  // What the whole file says of sweeps is for the stages that have a matrix.
  const bool has_matrix = has(own, "matrix", &Setting::key);
  const LaunchRequest sweep = build_whole(
      those_of(settings,
               [&](const Setting& setting) { return is_of_a_sweep(setting) && (has_matrix || setting.stage > 0); }),
      working_folder);
  append(series.warnings, sweep.warnings);
  std::erase_if(settings, is_of_a_sweep);
  has_matrix ? add_trials(series, sweep, settings, name, working_folder)
             : add_member(series, {name}, settings, working_folder);
}

void add_stages(SeriesRequest& series, const Settings& settings, std::size_t count, const fs::path& working_folder) {
  if (count > kMostStages) {
    throw Error(fmt::format("the job has {} stages, more than the limit of {}", count, kMostStages),
                "Let one stage run several commands.");
  }
  std::vector<Settings> by_stage(count + 1);
  for (const Setting& setting : settings) by_stage[static_cast<std::size_t>(setting.stage)].push_back(setting);
  refuse_oversized_series(by_stage.front(), count, 0, 0);
  for (std::size_t stage = 1; stage <= count; ++stage)
    add_stage(series, by_stage.front(), by_stage[stage], working_folder);
}

void check_from_stage(const SeriesRequest& series) {
  const std::string& wanted = series.whole.from_stage;
  if (!series.is_pipeline && (series.whole.rerun || !wanted.empty()))
    throw Error(fmt::format("{} is for stages, and there are none", wanted.empty() ? "--rerun" : "--from-stage"),
                "`rrun retry RUN` runs failed trials again.");
  if (wanted.empty()) return;
  if (series.whole.rerun) throw Error("--rerun and --from-stage contradict", "Give only one.");
  Words names;
  for (const MemberJob& member : series.members) add_once(names, member.stage.empty() ? member.name : member.stage);
  if (!has(names, wanted))
    throw Error("--from-stage: there is no stage " + in_quotes(wanted),
                suggest(wanted, names, "There are: " + join(names, ", ")));
}

}  // namespace

std::optional<SeriesRequest> build_series(const Settings& settings, const fs::path& working_folder) {
  const int stages = settings.empty() ? 0 : std::ranges::max(settings, {}, &Setting::stage).stage;
  const bool has_matrix = has(settings, "matrix", &Setting::key);
  if (stages == 0 && !has_matrix) return std::nullopt;
  const Settings unstaged = those_of(settings, [](const Setting& setting) { return setting.stage == 0; });
  if (stages > 0 && has(unstaged, "matrix", &Setting::key))
    throw Error("in a job with stages, a matrix belongs to one of them", "Write it as a key of that stage.");
  SeriesRequest series{stages > 0};
  const auto is_for_stages = [&](const Setting& setting) {
    return series.is_pipeline && has_matrix && is_of_a_sweep(setting);
  };
  series.whole =
      build_whole(those_of(with_named_target(unstaged),
                           [&](const Setting& setting) { return is_of_the_whole(setting) && !is_for_stages(setting); }),
                  working_folder);
  series.warnings = series.whole.warnings;
  const Settings shared = those_of(settings, [&](const Setting& setting) {
    if (setting.is_default && setting.key == "interactive") return false;
    return !is_of_the_whole(setting) || is_for_stages(setting) ||
           (setting.key == "max_cost" && !setting.target.empty() && series.is_pipeline);
  });
  if (series.is_pipeline) add_stages(series, shared, static_cast<std::size_t>(stages), working_folder);
  if (!series.is_pipeline) add_trials(series, series.whole, shared, "", working_folder);
  check_from_stage(series);
  for (const std::string& warning : std::exchange(series.warnings, {})) add_once(series.whole.warnings, warning);
  return series;
}

}  // namespace rrun
