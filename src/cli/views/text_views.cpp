#include "cli/views/text_views.hpp"

#include "base/units.hpp"
#include "cli/views/what_ran.hpp"
#include "text/table.hpp"

namespace rrun::cli {
namespace {

std::string cost_text(const RunView& view) {
  const auto cost = view.cost();
  if (!cost) return "unknown";
  if (const double more = view.machine.bill.most_uncounted(); more > 0)
    return fmt::format("{} to {}", format_usd(*cost), format_usd(*cost + more));
  return (view.machine.bill.is_upper_bound() ? "at most " : "") + format_usd(*cost);
}

std::string times_text(const RunRecord& run) {
  const Durations took = durations(run.life, now());
  if (run.is_series()) return "total " + format_duration(took.total);
  return fmt::format("startup {}, execution {}, termination {}, total {}", format_duration(took.startup),
                     format_duration(took.execution), format_duration(took.termination), format_duration(took.total));
}

std::string queue_text(const RunRecord& run) {
  const QueuePart& queue = run.queue;
  if (!run.life.queued || queue.why.empty()) return queue.job;
  return fmt::format("{} waits: {}{}", queue.job, printable(queue.why),
                     queue.expected_at ? "; expected to start by " + to_local_time(*queue.expected_at) : "");
}

// Empty where there is no wait to explain.
std::string startup_text(const RunRecord& run) {
  constexpr Seconds kNoticeable = 5s;
  const bool is_acquired = traits_of(run.job).is_acquired;
  Words parts;
  Seconds all{0};
  for (const auto& [phase, label] : {std::pair("launch", "launch"),
                                     {"connect", is_acquired ? "boot" : "connect"},
                                     {"upload", "upload"},
                                     {"data", "S3"},
                                     {"pull", "image"},
                                     {"install", "install"},
                                     {"queue", "queue"},
                                     {"setup", !run.project.deps || traits_of(run.job).is_queued ? "setup"
                                               : run.job.setup.empty()                           ? "install"
                                                                       : "install and setup"}}) {
    if (!run.startup.contains(phase)) continue;
    parts.push_back(fmt::format("{} {}", label, format_duration(run.startup.at(phase))));
    all += run.startup.at(phase);
  }
  return is_acquired || all >= kNoticeable ? join(parts, ", ") : "";
}

std::string outcome_text(const RunRecord& run) {
  const Lifecycle& life = run.life;
  const char* who = run.kind == RunKind::kSweep ? "a trial" : run.kind == RunKind::kPipeline ? "a stage" : "the job";
  switch (life.outcome) {
    case Outcome::kSucceeded: return "succeeded";
    case Outcome::kCancelled: return "was cancelled";
    case Outcome::kLimit: return "was ended by a limit";
    case Outcome::kLost: return "was lost";
    case Outcome::kElsewhere: return "is with another computer";
    case Outcome::kUnknown: return "has an outcome that is not known here";
    default:
      return life.job_exit_code ? fmt::format("failed: {} exited with status {}", who, *life.job_exit_code) : "failed";
  }
}

std::string shortened(const std::string& text) {
  constexpr std::size_t kWidth = 48;
  std::size_t end = kWidth - 3;
  if (text.size() <= kWidth) return text;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80) --end;  // not inside a character
  return text.substr(0, end) + "...";
}

// An ARN ends in the name that people know.
std::string short_owner(const std::string& owner) { return owner.substr(owner.rfind('/') + 1); }

}  // namespace

std::string short_path(const fs::path& path) {
  std::error_code deleted;
  const std::string relative = path.lexically_relative(fs::current_path(deleted));
  return printable(relative.empty() || relative.starts_with("..") ? path.native() : relative);
}

std::string results_line(const RunRecord& run) {
  return fmt::format("Results: {} ({}, {})", short_path(run.job.results), count_of(run.totals.result_files, "file"),
                     format_size(run.totals.result_bytes));
}

Words summary_lines(const RunView& view) {
  Words lines = {fmt::format("Run {} {}", view.run.id, outcome_text(view.run)), "Time: " + times_text(view.run)};
  if (const std::string parts = startup_text(view.run); !parts.empty()) lines.push_back("Before the command: " + parts);
  lines.push_back("Estimated cost: " + cost_text(view));
  if (view.run.totals.result_files > 0) lines.push_back(results_line(view.run));
  return lines;
}

std::string run_details(const RunView& view) {
  const RunRecord& run = view.run;
  const Limits& limits = run.job.limits;
  const MachineState& instance = view.machine.instance;
  const bool is_unattended = !view.supervised && !run.life.parked && run.life.stage < Stage::kCollected;
  const auto exit_code = view.exit_code();
  const std::size_t packages = packages_of(view).size();
  std::vector<Words> rows = {
      {"Run", run.id},
      {"Name", run.job.name},
      {"State", state_name(run.life) +
                    (is_unattended ? fmt::format(" when last seen; `rrun attach {}` catches up", run.id) : "")},
      {"Exit status", exit_code ? std::to_string(*exit_code) : ""},
      {"Error", replace_all(view.problem().message, "\n", " ")},
      {"Why stopped", run.life.was_stopped_early() ? run.life.why_behind : ""},
      {"What to do", view.problem().cure},
      {"Failed rank", run.failure.rank ? std::to_string(*run.failure.rank) : ""},
      {"Diagnosis", run.failure.diagnosis.empty()
                        ? ""
                        : run.failure.diagnosis.front().message + " " + run.failure.diagnosis.front().cure},
      {"On", run.job.on},
      {"Controller", run.job.controller},
      {"Nodes", run.job.nodes > 1 ? std::to_string(run.job.nodes) : ""},
      {traits_of(run.job).is_container ? "Job" : "Instance",
       instance.id.empty() ? "" : fmt::format("{} in {}, {}", instance.id, view.machine.plan.region, instance.state)},
      {"Queue", queue_text(run)},
      {"Attempts", run.attempts() > 1 ? std::to_string(run.attempts()) : ""},
      {"Part of", run.series_id},
      {"Store", run.job.store},
      {"Resumed from", run.job.resume},
      {"Commit", commit_text(run)},
      {"Image", run.job.dockerfile.empty() ? run.image : "built from " + run.project.dockerfile},
      {"Image digest", run.image_digest},
      {"Dependencies", run.project.deps ? run.project.deps->file : ""},
      {"Packages", packages == 0 ? "" : fmt::format("{}; --all lists them", packages)},
      {"Command", view.command()},
      {"Launched", to_local_time(run.life.created_at)},
      {"Max time", is_finite(limits.max_time) ? format_duration(limits.max_time) : ""},
      {"Max cost", limits.max_cost ? format_usd(*limits.max_cost) : ""},
      {"Time", times_text(run)},
      {"Before the command", startup_text(run)},
      {"Estimated cost", cost_text(view)},
      {"Results", run.job.results}};
  std::erase_if(rows, [](const Words& row) { return row[1].empty(); });
  return format_table(rows);
}

Words row_of_run(const RunView& view, bool shows_owner) {
  const RunRecord& run = view.run;
  const auto exit_code = view.exit_code();
  Words row = {run.id,
               run.job.name,
               view.waits_for_this_computer() ? "waiting" : state_name(run.life),
               exit_code ? std::to_string(*exit_code) : "-",
               run.job.on,
               to_local_time(run.life.created_at),
               format_duration(durations(run.life, now()).total),
               cost_text(view),
               shortened(view.command())};
  if (shows_owner) row.insert(row.begin() + 1, short_owner(view.machine.plan.owner));
  return row;
}

std::string runs_table(std::vector<Words> rows, bool shows_owners) {
  rows.insert(rows.begin(), {"ID", "NAME", "STATE", "EXIT", "ON", "LAUNCHED", "TIME", "COST", "COMMAND"});
  if (shows_owners) rows.front().insert(rows.front().begin() + 1, "OWNER");
  return format_table(rows);
}

std::string machines_table(const std::vector<MachineView>& machines, bool shows_owners) {
  std::vector<Words> rows = {{"MACHINE", "RUN", "NAME", "TYPE", "REGION", "STATE", "PER HOUR", "PER DAY"}};
  if (shows_owners) rows.back().emplace_back("OWNER");
  for (const MachineView& machine : machines) {
    const auto per = [&](double hours) {
      return machine.hourly_usd ? format_usd(*machine.hourly_usd * hours) : "unknown";
    };
    const std::string state = !machine.idle_left
                                  ? machine.state
                                  : fmt::format("idle for {} more ({})", format_duration(*machine.idle_left),
                                                machine.idle_cost() ? format_usd(*machine.idle_cost()) : "unknown");
    rows.push_back({machine.id, machine.run_id, machine.name, machine.type, machine.region, state, per(1), per(24)});
    if (shows_owners) rows.back().push_back(machine.owner);
  }
  return format_table(rows);
}

}  // namespace rrun::cli
