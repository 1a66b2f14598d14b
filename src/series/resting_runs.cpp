#include "series/resting_runs.hpp"

#include "metrics/journal.hpp"
#include "supervise/steps/queueing.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

// Each costs the shared disk three small reads.
constexpr std::size_t kMostRunsInALook = 50;
constexpr Seconds kLookInterval = 3s;

}  // namespace

void RestingRuns::add(const RunRecord& run) {
  runs_.push_back(
      {run.id, place_on_cluster(run.job), run.life.stage == Stage::kRunning, run.life.stage > Stage::kRunning});
}

void RestingRuns::forget_those_waiting_for(const std::string& submitter_id) {
  runs_.remove_if([&](const Resting& run) { return ledger_.run(run.id).queue.submitter_id == submitter_id; });
}

void RestingRuns::look_at(Cluster& cluster, const std::vector<Resting*>& runs, bool cancels) {
  if (!cluster.link) {
    cluster.link.emplace(*transport_to(ledger_, ledger_.machine(runs.front()->id)), CancelCheck());
    cluster.link->ask<wire::Report>(
        wire::Hello{series_id_, wire::Terms{.client_notifies = notifies_, .is_queued = true}});
  }
  std::vector<Resting*> some;
  while (some.size() < (cancels ? runs.size() : std::min(runs.size(), kMostRunsInALook)))
    some.push_back(runs[cluster.next++ % runs.size()]);
  const auto journal_of = [this](const Resting* run) { return ledger_.home().run(run->id).metrics(); };
  const auto offsets = each_of(some, [&](const Resting* run) { return size_or_zero(journal_of(run)); });
  const auto glanced = cluster.link->ask<wire::Glanced>(wire::Glance{each_of(some, &Resting::id), cancels, offsets});
  for (std::size_t at = 0; at < some.size(); ++at) {
    const wire::Report& report = glanced.reports.at(at);
    copy_to_journal(journal_of(some[at]), offsets[at], report.metrics);
    some[at]->is_over = cancels || report.job.phase != wire::Phase::kRunning;
    for (const RunRecord& node : ledger_.nodes(some[at]->id)) {
      EventLog events(ledger_.home().run(node.id));
      if (!is_supervised(ledger_.home().run(node.id))) note_queue(ledger_, node, report, events);
    }
  }
}

void RestingRuns::glance(bool cancels) {
  const bool is_urgent = cancels && !std::exchange(has_cancelled_, true);
  std::map<std::string, std::vector<Resting*>> by_place;
  for (Resting& run : runs_) {
    if (run.is_queued && !run.is_over) by_place[run.place].push_back(&run);
  }
  std::erase_if(clusters_, [&](const auto& cluster) { return !by_place.contains(cluster.first); });
  for (const auto& [place, runs] : by_place) {
    Cluster& cluster = clusters_[place];
    if (now() < cluster.next_look_at && !is_urgent) continue;
    try {
      look_at(cluster, runs, cancels);
      cluster.next_look_at = now() + kLookInterval;
    } catch (const Error&) {
      // The runs that are followed have the same trouble, and tell of it.
      cluster.link.reset();
      cluster.next_look_at = now() + 1min;
    }
  }
}

std::optional<RunRecord> RestingRuns::take(bool any) {
  // All that one run submits come in a row, so the first speaks for them.
  for (Resting& run : runs_) {
    if (run.is_queued || run.is_over) continue;
    const RunRecord record = ledger_.run(run.id);
    if (waits_for_submitter(ledger_, record)) break;
    (record.life.stage == Stage::kRunning ? run.is_queued : run.is_over) = true;
  }
  auto found = std::ranges::find(runs_, true, &Resting::is_over);
  if (found == runs_.end() && any) found = std::ranges::find(runs_, true, &Resting::is_queued);
  if (found == runs_.end()) return std::nullopt;
  RunRecord run = ledger_.run(found->id);
  runs_.erase(found);
  return run;
}

}  // namespace rrun
