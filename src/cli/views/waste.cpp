#include "cli/views/waste.hpp"

#include <algorithm>

#include "analysis/samples.hpp"
#include "base/units.hpp"
#include "cli/views/series_views.hpp"

namespace rrun::cli {
namespace {

constexpr Seconds kShortestJudged = 2s;
constexpr double kShareWorthMending = 0.2;
constexpr double kLowLoad = 0.3;

// What the devices of all nodes of one run add up to.
struct CardTally {
  Waste waste;
  std::size_t cards = 0;
  std::size_t unused = 0;
  std::size_t not_given = 0;
  Seconds measured_in_use{0};  // of the cards that were used
  UsageTotals lead;
};

// On an instance of its own a run pays for every device, also for those that it was not given.
CardTally tally_cards(Ledger& ledger, const RunRecord& run) {
  const bool pays_for_all = run.is_guest() ? run.holder.share >= 1 : traits_of(run.job).owns_devices;
  CardTally tally;
  for (const std::string& node : ledger.node_ids(run.id)) {
    const UsageTotals totals = usage_totals(ledger.home().run(node).samples());
    if (node == run.id) tally.lead = totals;
    for (const auto& [index, device] : totals.devices) {
      if (device.measured <= 0s || !(device.is_of_job || pays_for_all)) continue;
      ++tally.cards;
      tally.unused += device.was_used ? 0 : 1;
      tally.not_given += device.is_of_job ? 0 : 1;
      tally.measured_in_use += device.was_used ? device.measured : 0s;
      tally.waste.measured += device.measured;
      tally.waste.idle += device.idle;
      tally.waste.at_full_load += device.at_full_load;
    }
  }
  return tally;
}

// What the run's devices cost an hour, all nodes together.
std::optional<double> hourly_for_cards(const RunView& view) {
  const std::vector<Charge>& charges = view.machine.bill.charges;
  const auto compute = std::ranges::find(charges, Charge::Kind::kCompute, &Charge::kind);
  if (compute == charges.end() || !compute->hourly_usd) return std::nullopt;
  return *compute->hourly_usd * view.run.job.nodes;
}

std::string unused_cards_advice(const RunRecord& run, const CardTally& tally) {
  if (tally.unused == tally.cards) {
    return fmt::format(
        "{}: check that the job puts its model on the device, or run it on a machine without one",
        tally.cards == 1 ? "The card was never used" : fmt::format("{0} of {0} cards were never used", tally.cards));
  }
  const char* cure = "raise --procs, or choose a machine with fewer";
  if (run.kind == RunKind::kHolder) {
    cure = "give the sweep more trials, or choose a smaller type";
  } else if (tally.unused <= tally.not_given) {
    cure = "raise --devices, fill them with a sweep (--matrix), or choose a smaller type";
  } else if (run.job.launcher.empty()) {
    cure = run.is_guest() ? "add --launcher to use all, or --devices 1 to run trials side by side"
                          : "add --launcher to run a rank on each, or choose a machine with fewer";
  }
  return fmt::format("{} of {} cards {} never used: {}", tally.unused, tally.cards, tally.unused == 1 ? "was" : "were",
                     cure);
}

Words advise_on_cards(const RunRecord& run, const CardTally& tally) {
  const UsageTotals& lead = tally.lead;
  Words advice;
  if (lead.sampled < kShortestJudged || tally.cards == 0) return advice;
  if (tally.unused > 0) advice.push_back(unused_cards_advice(run, tally));
  if (tally.unused == tally.cards || run.kind == RunKind::kHolder) return advice;
  const auto is_long = [&](Seconds span) {
    return span >= std::max(lead.sampled * kShareWorthMending, kShortestJudged);
  };
  if (!lead.saw_work) {
    if (is_long(lead.before_first_work))
      advice.emplace_back("The job held its cards but gave them no work: if it hung, --idle-timeout ends such a job");
    return advice;
  }
  if (is_long(lead.before_first_work)) {
    advice.push_back(
        fmt::format("The cards waited {} for their first work: prepare the data in a CPU stage (`stages:`)",
                    format_duration(lead.before_first_work)));
  }
  if (is_long(lead.after_last_work)) {
    advice.push_back(
        fmt::format("The cards idled for the last {}: move that part to a CPU stage, or set --idle-timeout",
                    format_duration(lead.after_last_work)));
  }
  const double middle = 1 - (lead.before_first_work + lead.after_last_work) / lead.sampled;
  const double load = tally.waste.at_full_load / (tally.measured_in_use * middle);
  if (load < kLowLoad && is_long(lead.sampled * middle)) {
    advice.push_back(fmt::format(
        "The cards in use were {:.0f}% busy on average: try a larger batch, or more workers to load data", 100 * load));
  }
  return advice;
}

Waste waste_of_run(Ledger& ledger, const RunView& view) {
  const CardTally tally = tally_cards(ledger, view.run);
  Waste waste = tally.waste;
  waste.advice = advise_on_cards(view.run, tally);
  const auto hourly = tally.cards > 0 ? hourly_for_cards(view) : std::nullopt;
  if (hourly) waste.idle_usd = *hourly * (waste.idle / 1h) / static_cast<double>(tally.cards);
  return waste;
}

void add_waste(Waste& whole, const Waste& part) {
  whole.measured += part.measured;
  whole.idle += part.idle;
  whole.at_full_load += part.at_full_load;
  if (part.idle_usd) whole.idle_usd = whole.idle_usd.value_or(0) + *part.idle_usd;
}

// A sweep's instances are measured as wholes, so that the gaps between trials and the cards that got none count too.
// Trials are alike, so the advice of the one that idled most stands for all. Each stage speaks for itself.
Waste waste_of_series(Ledger& ledger, const RunRecord& series) {
  Waste whole;
  Words advice_on_instances;
  for (const std::string& id : ledger.ids_in_series(series.id)) {
    const RunView view = RunView::of(ledger, id);
    if (view.run.node.number > 0 || view.run.is_guest() || view.run.kind == RunKind::kController) continue;
    const Waste part = waste_of_run(ledger, view);
    add_waste(whole, part);
    if (view.run.kind == RunKind::kHolder && !part.advice.empty()) advice_on_instances = part.advice;
  }
  Seconds most_idle{-1};
  for (const MemberView& member : member_views(ledger, series, Detail::kState)) {
    if (member.run_id.empty() || member.state == "cached") continue;
    const Waste part = waste_of_run(ledger, RunView::of(ledger, member.run_id));
    if (series.kind == RunKind::kSweep) {
      if (part.advice.empty() || part.idle <= most_idle) continue;
      most_idle = part.idle;
      whole.advice.clear();
    }
    for (const std::string& line : part.advice) whole.advice.push_back(fmt::format("{}: {}", member.name, line));
  }
  if (whole.advice.empty()) whole.advice = advice_on_instances;
  return whole;
}

}  // namespace

Waste measure_waste(Ledger& ledger, const RunView& view) {
  return view.run.is_series() ? waste_of_series(ledger, view.run) : waste_of_run(ledger, view);
}

Words waste_lines(Ledger& ledger, const RunView& view) {
  // A job that failed early never got to its devices, and advice about them would lead away from the cause.
  if (view.run.life.outcome == Outcome::kFailed && !view.run.is_series() &&
      durations(view.run.life, now()).execution < 5min)
    return {};
  const Waste waste = measure_waste(ledger, view);
  if (waste.advice.empty()) return {};
  const std::string cost = waste.idle_usd ? ", which cost " + format_usd(*waste.idle_usd) : "";
  return Words{fmt::format("Idle devices: {:.0f}% of their time{}", 100 * waste.idle_share(), cost)} +
         each_of(waste.advice, printable);
}

}  // namespace rrun::cli
