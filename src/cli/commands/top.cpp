#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "analysis/run_metrics.hpp"
#include "analysis/samples.hpp"
#include "base/codec.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/views/metric_views.hpp"
#include "cli/views/views.hpp"
#include "text/table.hpp"

namespace rrun::cli {
namespace {

constexpr Seconds kTopRedrawInterval = 500ms;
constexpr Seconds kSamplePatience = 20s;
constexpr Seconds kStaleSample = 45s;

// The newest sample of one node, trial or stage.
struct Reading {
  std::string run_id;
  std::string label;  // empty if the run has nothing else
  Sample sample;
  Seconds age;    // by this computer's clock, which the machine's need not match
  Curves curves;  // on the first node
  std::string metric;
};

struct TopFrame {
  RunView view;
  std::optional<double> hourly_usd;
  std::vector<Reading> readings;
  Curves curves;
};

TopFrame frame_of(Ledger& ledger, const std::string& run_id) {
  TopFrame frame;
  frame.view = RunView::of(ledger, run_id);
  frame.hourly_usd = frame.view.machine.bill.hourly_now();
  frame.curves = curves_of_run(ledger, run_id);
  const bool is_series = frame.view.run.is_series();
  for (const RunRecord& run : is_series ? ledger.unsettled_in_series(run_id) : ledger.nodes(run_id)) {
    if (is_series && (run.is_helper() || run.life.stage != Stage::kRunning)) continue;
    const fs::path file = ledger.home().run(run.id).samples();
    std::error_code missing;
    const auto written_at = fs::last_write_time(file, missing);
    const auto sample = newest_sample(file);
    if (missing || !sample) continue;
    Words label;
    if (is_series) label.push_back(fmt::format("{} ({})", run.job.name, run.visible_id()));
    if (run.job.nodes > 1) label.push_back(fmt::format("node {}", run.node.number));
    frame.readings.push_back({run.id, join(label, ", "), *sample, fs::file_time_type::clock::now() - written_at,
                              run.node.number > 0 ? Curves()
                              : is_series         ? curves_of_run(ledger, run.id)
                                                  : frame.curves,
                              run.job.metric});
  }
  return frame;
}

std::string gauge(std::optional<double> percent) {
  constexpr int kWidth = 20;
  if (!percent) return fmt::format("[{:{}}]    ?", "", kWidth);
  const auto filled = static_cast<std::size_t>(std::lround(std::clamp(*percent, 0.0, 100.0) * kWidth / 100));
  return fmt::format("[{:-<{}}] {:3.0f}%", std::string(filled, '#'), kWidth, *percent);
}

std::string amount_text(std::uint64_t used, std::uint64_t total) {
  return total == 0 ? format_size(used) : fmt::format("{} of {}", format_size(used), format_size(total));
}

Words space_row(const std::string& name, std::uint64_t used, std::uint64_t total) {
  if (total == 0) return {name, gauge(std::nullopt)};
  return {name, gauge(100.0 * static_cast<double>(used) / static_cast<double>(total)), amount_text(used, total)};
}

Words device_row(const Sample& sample, const DeviceUsage& device) {
  const auto bytes = [](std::optional<double> mib) {
    return static_cast<std::uint64_t>(std::max(mib.value_or(0), 0.0)) * kMiB;
  };
  Words notes;
  if (device.memory_used_mib)
    notes.push_back(amount_text(bytes(device.memory_used_mib), bytes(device.memory_total_mib)));
  if (device.is_idle()) notes.emplace_back("idle");
  if (!sample.is_of_job(device)) notes.emplace_back("not this job's");
  return {fmt::format("Device {}", device.index), gauge(device.busy_percent), join(notes, ", ")};
}

// Trials may share a machine, so each shows only its own devices.
std::string reading_text(const Reading& reading, bool only_own_devices) {
  const Sample& sample = reading.sample;
  std::vector<Words> rows;
  for (const DeviceUsage& device : sample.devices) {
    if (!only_own_devices || sample.is_of_job(device)) rows.push_back(device_row(sample, device));
  }
  rows.push_back({"CPU", gauge(sample.cpu_percent), count_of(static_cast<std::size_t>(sample.cpus), "processor")});
  rows.push_back(space_row("Memory", sample.memory_used_bytes, sample.memory_total_bytes));
  rows.push_back(space_row("Disk", sample.disk_used_bytes, sample.disk_total_bytes));
  return (reading.label.empty() ? "" : printable(reading.label) + "\n") + format_table(rows) +
         (reading.age > kStaleSample ? fmt::format("Measured {} ago\n", format_duration(reading.age)) : "") +
         (reading.curves.empty() ? "" : "\n" + metrics_text(reading.curves, reading.metric, only_own_devices ? 3 : 10));
}

std::string top_text(const TopFrame& frame) {
  const RunRecord& run = frame.view.run;
  const auto cost = frame.view.cost();
  const std::string rate = frame.hourly_usd > 0 ? fmt::format(", at {}/h", format_usd(*frame.hourly_usd)) : "";
  const std::string cap = run.job.limits.max_cost ? " of " + format_usd(*run.job.limits.max_cost) : "";
  const std::string place = run.is_series() ? "" : " on " + printable(run.job.on);
  std::string text = fmt::format("Run {} ({}){}: {}, {}\nSpent so far: {}{}{}\n", run.id, printable(run.job.name),
                                 place, state_name(run.life), format_duration(durations(run.life, now()).total),
                                 cost ? format_usd(*cost) : "unknown", cap, rate);
  for (const Reading& reading : frame.readings) text += "\n" + reading_text(reading, run.is_series());
  if (!frame.readings.empty()) return text;
  if (!frame.curves.empty()) text += "\n" + metrics_text(frame.curves, run.job.metric, 10);
  return text + (run.life.stage >= Stage::kEnded
                     ? "\nIt is over. `rrun report` shows what was measured.\n"
                     : "\nNo samples yet. The first comes after a job has run for a second.\n");
}

std::string top_json(const TopFrame& frame) {
  const RunRecord& run = frame.view.run;
  OrderedJson samples = OrderedJson::array();
  for (const Reading& reading : frame.readings) {
    samples.push_back(OrderedJson::parse(sample_line(reading.sample)));
    samples.back().update(metric_fields(reading.curves));
    samples.back()["run"] = reading.run_id;
    samples.back()["age_seconds"] = std::round(reading.age.count() * 10) / 10;
  }
  OrderedJson top = {{"id", run.id},
                     {"name", run.job.name},
                     {"state", state_name(run.life)},
                     {"seconds", durations(run.life, now()).total.count()},
                     {"cost_usd", frame.view.cost()},
                     {"hourly_usd", frame.hourly_usd},
                     {"samples", samples}};
  top.update(metric_fields(frame.curves));
  return to_json_text(top, 2) + "\n";
}

// The terminal's second screen, with long lines cut. What was on the first comes back afterwards.
class SecondScreen {
 public:
  SecondScreen() { print("\x1b[?1049h\x1b[?7l"); }
  SecondScreen(const SecondScreen&) = delete;
  SecondScreen& operator=(const SecondScreen&) = delete;
  ~SecondScreen() {
    constexpr std::string_view kLeave = "\x1b[?7h\x1b[?1049l";
    [[maybe_unused]] const auto written = ::write(STDOUT_FILENO, kLeave.data(), kLeave.size());
  }

  static void draw(const std::string& text) {
    const std::size_t height = terminal_size(STDOUT_FILENO).rows;
    Words lines = split(text, '\n');
    if (lines.size() > height) {
      const std::size_t hidden = lines.size() - height + 1;
      lines.resize(height - 1);
      lines.push_back(fmt::format("and {} more lines", hidden));
    }
    print("\x1b[H" + join(lines, "\x1b[K\n") + "\x1b[J");
  }
};

// Following a parked run would start its instance, which a look must not do.
bool has_nothing_to_sample(Ledger& ledger, const RunRecord& run) {
  const auto is_parked = [](const RunRecord& each) { return each.life.parked; };
  return run.life.stage >= Stage::kEnded || is_parked(run) ||
         (run.is_series() && std::ranges::any_of(ledger.unsettled_in_series(run.id), is_parked));
}

// Hands each new frame to `is_enough`. Samples come only through a supervisor, which following keeps alive.
void watch_frames(Context& context, const std::string& run_id, const std::function<bool(const TopFrame&)>& is_enough) {
  Instant next_frame_at;
  const auto goal = [&](const RunRecord& run) {
    if (has_nothing_to_sample(context.ledger(), run)) return true;
    if (now() < next_frame_at) return false;
    next_frame_at = now() + kTopRedrawInterval;
    return is_enough(frame_of(context.ledger(), run_id));
  };
  Follower(context.ledger(), context.ledger().node_ids(run_id)).follow_until(goal, context.cancel_check());
}

void watch_on_terminal(Context& context, const std::string& run_id) try {
  const SecondScreen screen;
  watch_frames(context, run_id, [](const TopFrame& frame) {
    SecondScreen::draw(top_text(frame) + "\nCtrl-C leaves; the run goes on.\n");
    return false;
  });
} catch (const Cancelled&) {
  // The usual way to leave.
}

void wait_for_fresh_samples(Context& context, const std::string& run_id) {
  const Instant asked_at = now();
  const Seconds fresh = RunView::of(context.ledger(), run_id).supervised ? kStaleSample : 0s;
  watch_frames(context, run_id, [&](const TopFrame& frame) {
    const Seconds waited = now() - asked_at;
    const auto is_fresh = [&](const Reading& reading) { return reading.age < fresh + waited; };
    return waited > kSamplePatience || frame.view.run.life.stage < Stage::kRunning ||
           (!frame.readings.empty() && std::ranges::all_of(frame.readings, is_fresh));
  });
}

}  // namespace

int top_command(Context& context) {
  const RunRecord run = context.named_run();
  const bool is_live = !context.wants_json() && ::isatty(STDOUT_FILENO) != 0 && environment_value("TERM") != "dumb";
  if (!has_nothing_to_sample(context.ledger(), run))
    (is_live ? watch_on_terminal : wait_for_fresh_samples)(context, run.id);
  const TopFrame frame = frame_of(context.ledger(), run.id);
  print(context.wants_json() ? top_json(frame) : top_text(frame));
  return 0;
}

}  // namespace rrun::cli
