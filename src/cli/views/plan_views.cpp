#include "cli/views/plan_views.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "base/units.hpp"
#include "cli/views/text_views.hpp"
#include "cli/views/views.hpp"
#include "series/resting_runs.hpp"

namespace rrun::cli {
namespace {

constexpr std::uint64_t kLargeUpload = 100 * kMiB;
constexpr std::uint64_t kCostlyUpload = kGiB;
constexpr double kUsualBytesPerSecond = 100e6 / 8;
constexpr std::size_t kMostLeftOutShown = 12;
constexpr std::size_t kMostLeftOutInFull = 1000;

std::string controller_for(const Job& job) {
  const std::string_view name = traits_of(job).controller_name;
  return "--controller " + (name.empty() ? split(job.on, ',').front() : std::string(name));
}

Words rental_lines(const LaunchPlan& plan) {
  const Job& job = plan.run.job;
  const MachinePlan& instance = plan.machine.plan;
  Words lines = plan.description;
  if (!plan.kept_instance.empty()) lines.push_back(fmt::format("The kept instance {} fits", plan.kept_instance));
  lines.push_back(fmt::format("Not in the worst case: data transfer out of {}", traits_of(job).cloud) +
                  (instance.spot ? ""
                                 : fmt::format(", and {} a day for the disk if it parks",
                                               format_usd(instance.disk_hourly() * 24))));
  if (job.retries > 0)
    lines.push_back(
        fmt::format("If {} takes the instance, the job is relaunched up to {}{}", traits_of(job).cloud,
                    count_of(static_cast<std::size_t>(job.retries), "time"),
                    job.controller.empty() ? "; that needs this computer awake, or " + controller_for(job) : ""));
  return lines;
}

// That .git stays here is no news at every launch.
Words left_out_lines(std::string_view kind, Words paths, bool in_full) {
  if (!in_full) std::erase_if(paths, [](const std::string& path) { return name_of(path) == ".git"; });
  if (paths.empty()) return {};
  const std::size_t shown = std::min(paths.size(), in_full ? kMostLeftOutInFull : kMostLeftOutShown);
  const std::size_t more = paths.size() - shown;
  paths.resize(shown);
  if (more > 0) paths.push_back(fmt::format("and {} more{}", more, in_full ? "" : " (see --dry-run)"));
  return {fmt::format("{} left out: {}", kind, printable(join(paths, ", ")))};
}

Words upload_lines(const std::string& source, const ProjectPlan& files, bool in_full) {
  if (source.empty()) return in_full ? Words{"Upload: nothing"} : Words{};
  const Manifest& manifest = files.manifest();
  const Selection& upload = files.selection;
  Words lines = files.notes;
  if (in_full || total_size(manifest) >= kLargeUpload) {
    Words largest;
    for (const auto& [path, size] : largest_paths(manifest))
      largest.push_back(fmt::format("{} ({})", printable(path), format_size(size)));
    lines.push_back(fmt::format("Upload: {}, {}, from {}", count_of(count_files(manifest), "file"),
                                format_size(total_size(manifest)), short_path(source)));
    if (!largest.empty()) lines.push_back("Largest: " + join(largest, ", "));
  }
  if (const Words links = links_leading_out(manifest); !links.empty()) {
    lines.push_back(fmt::format("Links are sent as links: {} leads out of the folder, to {}", printable(links.front()),
                                printable(find_entry(manifest, links.front())->link_target)));
  }
  return lines + left_out_lines("Folders", upload.folders_left_out, in_full) +
         left_out_lines("Files", upload.files_left_out, in_full);
}

std::string budget_line(const Job& job, const Budget& budget) {
  if (!is_finite(budget.power_off_by)) return "Worst case: no limit is set, so it bills until the job ends";
  const std::string stop =
      budget.is_cut_short
          ? fmt::format("{} after the launch, before its reservation ends", format_duration(budget.stop_by))
      : budget.capped ? fmt::format("{} after the launch, to stay within --max-cost", format_duration(budget.stop_by))
                      : fmt::format("after running {}", format_duration(job.limits.max_time));
  return fmt::format("Worst case: {}; the job is stopped {}",
                     budget.worst_cost ? format_usd(*budget.worst_cost) : "unknown", stop);
}

}  // namespace

std::string budget_line(const RunView& view) {
  const RunRecord& run = view.run;
  Budget budget = plan_budget(run.job, view.machine.plan.worst_hourly_usd(), run.totals.upload_bytes,
                              view.machine.plan.ends_at - view.machine.budget_from);
  if (budget.worst_cost) *budget.worst_cost += view.worst_cost_of_controller;
  return budget_line(run.job, budget);
}

Words plan_lines(const LaunchPlan& plan, bool dry_run) {
  const Job& job = plan.run.job;
  Words lines = {dry_run ? fmt::format("Would run on {}: {}", job.on, printable(describe_command(job)))
                         : fmt::format("Run {} ({}) on {}", plan.run.id, job.name, job.on)};
  append(lines, plan.budget ? rental_lines(plan) : plan.description);
  if (dry_run) append(lines, plan.fine_print);
  if (dry_run) lines.push_back("Image: " + (expected_image(plan).empty() ? "none" : expected_image(plan)));
  if (!job.resume.empty()) lines.push_back(fmt::format("It starts with the results of run {}", job.resume));
  for (const std::string& pair : job.ports) {
    lines.push_back(
        fmt::format("Port {} of the job will be at http://127.0.0.1:{}", split(pair, ':')[1], split(pair, ':')[0]));
  }
  return lines + upload_lines(job.source, plan.files, dry_run);
}

Words bill_lines(const LaunchPlan& plan, bool dry_run) {
  if (!plan.budget) return {};
  Words lines = {budget_line(plan.run.job, *plan.budget)};
  if (is_finite(plan.budget->power_off_by) && !dry_run && !plan.budget->is_cut_short) {
    lines.push_back(fmt::format("To allow more: rrun extend {} {}", plan.run.id,
                                plan.budget->capped ? "--max-cost +10" : "--max-time +12h"));
  }
  return lines;
}

Words plan_warnings(const LaunchPlan& plan) {
  const MachinePlan& instance = plan.machine.plan;
  Words warnings = plan.files.warnings + plan.warnings;
  if (plan.run.job.cloud.spot && plan.run.job.store.empty() && plan.run.job.controller.empty()) {
    warnings.push_back(
        fmt::format("A spot instance cannot park. Without --store or {}, results are lost if the job ends while this "
                    "computer is asleep or off",
                    controller_for(plan.run.job)));
  }
  if (instance.devices > 0 && plan.run.totals.upload_bytes > kCostlyUpload && plan.kept_instance.empty()) {
    const Seconds wait(static_cast<double>(plan.run.totals.upload_bytes) / kUsualBytesPerSecond);
    const std::string cost = plan.budget && instance.hourly_usd()
                                 ? ", or " + format_usd(*instance.hourly_usd() * instance.nodes * (wait / 1h))
                                 : "";
    warnings.push_back(
        fmt::format("The accelerator waits while {} is uploaded: {} at 100 Mbit/s{}. From S3 it comes faster: --input "
                    "NAME=s3://...",
                    format_size(plan.run.totals.upload_bytes), format_duration(wait), cost));
  }
  return warnings;
}

Words series_plan_lines(const SeriesPlan& plan, bool dry_run) {
  const RunRecord& run = plan.run;
  Words lines = {dry_run ? "Would run " + run.job.script
                         : fmt::format("Run {} ({}): {}", run.id, run.job.name, run.job.script)};
  for (const Member& member : dry_run ? std::span(plan.members) : std::span<const Member>())
    lines.push_back(fmt::format("  {} on {}: {}", member.name, member.job.on,
                                std::cmp_less_equal(member.number, plan.taken.size())
                                    ? "not run again"
                                    : printable(describe_command(member.job))));
  for (const LaunchPlan& kind : plan.machines) {
    for (const std::string& line : kind.description) add_once(lines, line);
    if (dry_run && !kind.budget) append(lines, kind.fine_print);
  }
  append(lines, plan.description);
  std::set<std::string> snapshots;
  Words uploads;
  for (const Member& member : plan.members) {
    if (!snapshots.insert(member.snapshot).second) continue;
    for (const std::string& line : upload_lines(member.job.source, plan.sources.at(member.snapshot), dry_run))
      add_once(uploads, line);
  }
  return lines + uploads;
}

Words bill_lines(const SeriesPlan& plan) {
  Words lines;
  if (std::ranges::any_of(plan.machines, [](const LaunchPlan& kind) { return kind.budget.has_value(); }))
    lines.push_back(
        fmt::format("Worst case: {} for all of it", plan.worst_cost ? format_usd(*plan.worst_cost) : "unknown"));
  const auto is_here = [](const Member& member) { return traits_of(member.job).is_this_computer; };
  const auto is_with_first = [&](const Member& member) {
    return traits_of(member.job).is_queued &&
           (plan.run.kind == RunKind::kSweep ||
            (member.stage == plan.members.front().stage &&
             place_on_cluster(member.job) == place_on_cluster(plan.members.front().job)));
  };
  if (std::ranges::all_of(plan.members, is_with_first)) return lines;
  const bool may_have_controller = std::ranges::none_of(
      plan.members, [&](const Member& member) { return is_here(member) || traits_of(member.job).is_queued; });
  if (!plan.run.job.controller.empty() || std::ranges::all_of(plan.members, is_here)) return lines;
  const auto on_host =
      std::ranges::find_if(plan.members, [](const Member& member) { return !traits_of(member.job).is_acquired; });
  const Job& job = on_host == plan.members.end() ? plan.run.job : on_host->job;
  lines.push_back(fmt::format("This computer starts each {}, so keep it awake{}",
                              plan.run.kind == RunKind::kSweep ? "trial" : "stage",
                              may_have_controller ? ", or add " + controller_for(job) : ""));
  return lines;
}

Words plan_warnings(const SeriesPlan& plan) {
  Words all;
  for (const auto& source : plan.sources) append(all, source.second.warnings);
  for (const LaunchPlan& kind : plan.machines) append(all, plan_warnings(kind));
  Words warnings;
  for (const std::string& warning : all) add_once(warnings, warning);
  return warnings;
}

}  // namespace rrun::cli
