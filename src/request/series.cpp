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
  return is_one_of(setting.key, {"matrix", "parallel", "rerun", "detach", "dry_run", "wait_cleanup", "quiet", "events",
                                 "notify", "controller"});
}

bool is_of_the_whole(const Setting& setting) {
  const bool names_a_place = is_one_of(setting.key, {"name", "results"}) && !contains(setting.value, "{");
  return setting.stage == 0 && (is_about_launching(setting) || names_a_place || setting.key == "max_cost");
}

LaunchRequest build_whole(Settings settings, const fs::path& working_folder) {
  LaunchRequest reruns;
  for (const Setting& setting : settings) {
    if (setting.key == "rerun") find_option(setting.key)->apply(reruns, setting);
  }
  std::erase_if(settings, [](const Setting& setting) { return setting.key == "rerun"; });
  const bool is_named = has(settings, "name", &Setting::key);
  settings.push_back({std::string(kScriptKey), "true", "the series"});
  settings.push_back({"no_source", "true", "the series"});
  LaunchRequest whole = build_request(settings, working_folder);
  whole.rerun = reruns.rerun;
  if (!is_named) whole.job.name.clear();
  return whole;
}

// Members may differ in their targets, so a setting is amiss only if none of them uses it.
void add_member(SeriesRequest& series, MemberJob member, Settings settings, const fs::path& working_folder) try {
  for (Setting& setting : settings) setting.from_file = true;
  const LaunchRequest request = build_request(settings, working_folder);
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

// A stage's own keys win over the rest of its job file, and flags win over both.
void add_stage(SeriesRequest& series, Settings settings, const Settings& own, const fs::path& working_folder) {
  settings.insert(settings.end(), own.begin(), own.end());
  std::ranges::stable_sort(settings, {}, [](const Setting& each) { return std::pair(!each.from_file, each.stage); });
  std::string name;
  for (const Setting& setting : settings) {
    if (setting.stage > 0 && is_about_launching(setting))
      throw Error(setting.origin + " cannot differ by stage", "Move it out of the stage.");
    if (setting.stage > 0 && setting.key == "name") name = setting.value;
  }
  if (!is_plain(name, "._- ") || name.starts_with('.') || has(series.members, name, &MemberJob::name)) {
    throw Error(fmt::format("{} cannot name a stage and its results folder", in_quotes(name)),
                "Give each stage a name of its own, of letters, digits, '.', '_' and '-'.");
  }
  std::erase_if(settings, [](const Setting& setting) { return setting.key == "name"; });
  add_member(series, {name}, settings, working_folder);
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

bool is_command(const Setting& setting) { return is_one_of(setting.key, {kCommandKey, kScriptKey}); }

}  // namespace

std::optional<SeriesRequest> build_series(const Settings& settings, const fs::path& working_folder) {
  const int stages = settings.empty() ? 0 : std::ranges::max(settings, {}, &Setting::stage).stage;
  const bool has_matrix = has(settings, "matrix", &Setting::key);
  if (stages == 0 && !has_matrix) return std::nullopt;
  if (stages > 0 && has_matrix)
    throw Error("a job has either stages or a matrix", "Sweep over one stage, with --input for the rest.");
  SeriesRequest series{stages > 0};
  const Settings unstaged = those_of(settings, [](const Setting& setting) { return setting.stage == 0; });
  series.whole = build_whole(those_of(with_named_target(unstaged), is_of_the_whole), working_folder);
  Settings shared = those_of(settings, [&](const Setting& setting) {
    if (setting.is_default && (setting.key == "interactive" || (has_matrix && setting.key.starts_with("keep"))))
      return false;
    return !is_of_the_whole(setting) || (setting.key == "max_cost" && !setting.target.empty() && series.is_pipeline);
  });
  if (series.is_pipeline) {
    add_stages(series, shared, static_cast<std::size_t>(stages), working_folder);
    return series;
  }

  if (series.whole.rerun)
    throw Error("--rerun is for stages, and there are none", "`rrun retry RUN` runs failed trials again.");
  // Only the winning command counts when asking whether a name is used.
  const auto last = std::find_if(shared.rbegin(), shared.rend(), is_command);
  const std::string origin = last == shared.rend() ? "" : last->origin;
  std::erase_if(shared, [&](const Setting& setting) { return is_command(setting) && setting.origin != origin; });
  const std::vector<Axis> axes = parse_matrix(series.whole.matrix);
  const std::size_t trials = count_combinations(axes, kMostTrials);
  refuse_oversized_series(shared, trials, axes.size(), mean_bytes_added(axes, shared));
  for (std::size_t index = 0; index < trials; ++index) {
    const Words params = combination(axes, index);
    add_member(series, {fmt::format("trial-{}", index + 1), params}, substitute(shared, params), working_folder);
    if (series.members.back().job.longest_keep() > 0s)
      throw Error("a sweep reuses its machines between trials, but cannot keep them afterwards", "Leave --keep out.");
  }
  return series;
}

}  // namespace rrun
