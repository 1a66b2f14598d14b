#include "series/referee.hpp"

#include "analysis/run_metrics.hpp"
#include "control/requests.hpp"

namespace rrun {

Referee::Referee(ActiveRuns& active, const Trials& trials) : active_(active), trials_(trials) {
  trials.for_each([this](const Member& trial) {
    if (trial.job.stops_early_from) rule_ = {trial.job.metric, *trial.job.stops_early_from};
  });
  if (!rule_) return;
  trials.for_each([&](const Member& trial) {
    const bool has_run = trial.state == Member::State::kLaunched || trial.state == Member::State::kCached;
    if (has_run && !trials.running.contains(trial.run_id)) note_end(trial);
  });
}

void Referee::note_end(const Member& trial) {
  if (!rule_) return;
  watched_.erase(trial.run_id);
  showings_.erase(trial.run_id);
  has_news_ = true;
  const Lifecycle life = active_.ledger().whole_run(trial.run_id).life;
  if (!life.has_done_its_part() && life.outcome != Outcome::kLimit) return;  // --max-time may be its budget
  const Curves curves = curves_of_run(active_.ledger(), trial.run_id);
  Showing& showing = showings_[trial.run_id] = showing_of(curves, *rule_);
  showing.state = life.was_stopped_early() ? Showing::State::kStopped : Showing::State::kSucceeded;
  if (life.was_stopped_early() || !showing.rungs.empty() || std::exchange(has_warned_, true)) return;
  const Problem why =
      showing.goal.name.empty()
          ? why_unranked({.names = names_in(curves)}, rule_->metric)
          : Problem{
                fmt::format("its {} ended at {} {:.10g}, before the first comparison", printable(showing.goal.name),
                            showing.axis, showing.last.at),
                "That is at its third value, or at --stop-early-after. The step must rise through the whole trial."};
  active_.events().warn(
      fmt::format("--stop-early had nothing to go by in {}: {}\n{}", trial.name, why.message, why.cure));
}

// The reason comes first, or after a crash the trial would merely have been cancelled.
void Referee::stop(const std::string& run_id, const std::string& why) {
  const RunRecord run = active_.ledger().update_run(run_id, [&](RunRecord& changed) {
    if (changed.life.stage == Stage::kRunning) changed.life.why_behind = why;
  });
  if (run.life.why_behind.empty()) return;
  request_cancel(active_.ledger().home(), active_.ledger().node_ids(run_id));
  showings_[run_id].state = Showing::State::kStopped;
}

void Referee::poll() {
  if (!rule_) return;
  for (const auto& [id, trial] : trials_.running) {
    if (!watched_.contains(id)) {
      const RunRecord run = active_.ledger().run(id);
      const bool is_judged = run.job.stops_early_from && !trial.traits.is_queued;
      watched_.emplace(id, Watched{is_judged, JournalReader(active_.ledger().home().run(id).metrics())});
      if (is_judged && !run.life.why_behind.empty()) stop(id, run.life.why_behind);
    }
    JournalReader& journal = watched_.at(id).journal;
    if (!journal.catch_up()) continue;
    const Showing::State state = showings_[id].state;
    (showings_[id] = showing_of(journal.curves(), *rule_)).state = state;
    has_news_ = true;
  }
  if (!std::exchange(has_news_, false) || active_.is_cancelled()) return;
  for (const auto& [id, watched] : watched_) {
    const Showing& own = showings_[id];
    if (!watched.is_judged || own.state != Showing::State::kRunning || watched.journal.has_ended()) continue;
    std::vector<const Showing*> others;
    for (const auto& other : showings_) {
      if (other.first != id) others.push_back(&other.second);
    }
    if (const std::string why = why_behind(own, others); !why.empty()) stop(id, why);
  }
}

}  // namespace rrun
