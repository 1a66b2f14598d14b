#include "series/series_supervisor.hpp"

#include "base/files.hpp"
#include "series/pipeline.hpp"
#include "series/series_plan.hpp"
#include "series/sweep.hpp"
#include "supervise/session/notices.hpp"
#include "supervise/session/shared_records.hpp"
#include "supervise/supervisor.hpp"
#include "transport/agent_link.hpp"

namespace rrun {
namespace {

void add_diagnosis(std::vector<Problem>& all, const Member& member, const RunRecord& run) {
  for (const Problem& found : run.failure.diagnosis) {
    if (!has(all, found.cure, &Problem::cure)) all.push_back({member.name + ": " + found.message, found.cure});
  }
}

// Only an heir leaves a member pending.
void give_up(Ledger& ledger, const std::string& series_id, Member& member) {
  member.state = Member::State::kSkipped;
  member.skipped_as = Outcome::kLost;
  member.why_skipped = {"the controller ended without telling what became of it"};
  ledger.put_member(series_id, member);
}

// As the first member that did not succeed.
void record_end(Ledger& ledger, const std::string& series_id, bool was_cancelled) {
  LifecycleEvent end{LifecycleEvent::Kind::kJobEnded, Outcome::kSucceeded, {}, 0};
  std::vector<Problem> diagnosis;
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  bool is_notified = false;  // by the node of the job that ended it
  if (!ledger.member(series_id, 1))
    end = {LifecycleEvent::Kind::kJobEnded, Outcome::kElsewhere, {"its machine is gone"}};
  for_each_member(ledger, series_id, [&](Member& member) {
    if (member.state == Member::State::kPending) give_up(ledger, series_id, member);
    LifecycleEvent own{LifecycleEvent::Kind::kJobEnded, Outcome::kNone, member.why_skipped};
    if (member.state == Member::State::kSkipped) {
      own.outcome = member.skipped_as;
    } else {
      const RunRecord run = ledger.whole_run(member.run_id);
      if (!run.life.was_stopped_early())
        own = {LifecycleEvent::Kind::kJobEnded, run.life.outcome, run.life.error, run.life.job_exit_code};
      add_diagnosis(diagnosis, member, run);
      is_notified = is_notified || (traits_of(run.job).is_queued && run.is_end_notified && run.series_id == series_id);
      files += run.totals.result_files;
      bytes += run.totals.result_bytes;
    }
    if (own.error) own.error.message = member.name + ": " + own.error.message;
    if (end.outcome == Outcome::kSucceeded && own.outcome != Outcome::kNone) end = own;
  });
  if (was_cancelled && end.outcome != Outcome::kSucceeded) end = {LifecycleEvent::Kind::kJobEnded, Outcome::kCancelled};
  end.at = now();
  ledger.update_run(series_id, [&](RunRecord& run) {
    run.failure.diagnosis = diagnosis;
    run.is_end_notified = run.is_end_notified || is_notified;
    run.totals.result_files = files;
    run.totals.result_bytes = bytes;
    run.life =
        after(after(after(run.life, end), {LifecycleEvent::Kind::kCollected}), {LifecycleEvent::Kind::kReleased});
  });
}

void remove_workspaces(Ledger& ledger, const std::string& series_id) {
  std::map<std::pair<std::string, std::string>, MachineRecord> hosts;
  for (const std::string& id : ledger.ids_in_series(series_id)) {
    const RunRecord run = ledger.run(id);
    const MachineRecord machine = ledger.machine(run.machine_id);
    const bool was_reached =
        path_exists(ledger.home().run(id).upload_mark()) || run.life.started_at;  // by a controller
    const bool has_shared_files = run.reuse.workspace == series_id || traits_of(run.job).is_queued;
    if (has_shared_files && !run.is_guest() && was_reached) hosts[{machine.target, machine.remote_dir}] = machine;
  }
  for (const auto& [place, machine] : hosts) {
    AgentLink link(*transport_to(ledger, machine), {});
    link.ask<wire::Report>(
        wire::Hello{series_id, wire::Terms{.is_queued = backend_for(machine.target).traits().is_queued}});
    link.ask<wire::Done>(wire::Remove{series_id});
  }
}

void clean_up(Ledger& ledger, const std::string& series_id) {
  for (const RunRecord& run : ledger.unsettled_in_series(series_id)) {
    if (!ledger.machine(run.machine_id).is_idle()) Follower(ledger, {run.id}).follow_to_the_very_end({});
  }
  if (const RunRecord series = ledger.run(series_id);
      series.is_launched_here() && series.controller.life.stage != Stage::kSettled)
    remove_workspaces(ledger, series_id);
  // What has failed can be run again, on the same files.
  if (ledger.run(series_id).life.outcome == Outcome::kSucceeded) remove_tree(ledger.home().run(series_id).snapshot());
  ledger.record(series_id, {LifecycleEvent::Kind::kCleanedUp});
}

// Only the launcher starts anything.
void follow_series(ActiveRuns& active) {
  const auto is_holder = [](const RunRecord& run) { return run.kind == RunKind::kHolder; };
  Instant tell_at = now() + 5s;
  for (active.refresh(); !active.live().empty(); active.refresh()) {
    active.rest();
    active.take_in_others();
    if (!std::ranges::all_of(active.live(), is_holder)) tell_at = now() + 5s;
    if (now() < tell_at) continue;
    tell_at = kNever;
    active.events().warn(
        fmt::format("No trial is running, and only the computer that launched the sweep starts one.\n"
                    "Its instance waits for that computer until --hold has passed. To end it now: rrun cancel {}",
                    active.series().id));
  }
  active.throw_if_troubled();
}

void supervise_series(Ledger& ledger, const std::string& series_id, SupervisorMode mode, const Words& notify) {
  if (const RunRecord series = ledger.run(series_id); series.life.stage == Stage::kRunning) {
    if (mode == SupervisorMode::kCleanUpOnly) return;
    ActiveRuns active(ledger, series_id, notify);
    if (!series.is_launched_here()) {
      follow_series(active);
    } else {
      series.kind == RunKind::kSweep ? run_trials(active, "") : run_pipeline(active);
    }
    record_end(ledger, series_id, active.is_cancelled());
  }
  share_final_record(ledger, series_id);
  notify_of_end(ledger, series_id, notify);
  clean_up(ledger, series_id);
}

}  // namespace

void end_visit_if_over(Ledger& ledger, const RunRecord& series) {
  if (series.is_launched_here() || series.controller.is_there || series.life.stage != Stage::kRunning) return;
  const std::vector<RunRecord> parts = ledger.unsettled_in_series(series.id);
  const auto holder_of = [&](const RunRecord& run) { return run.is_guest() ? ledger.run(run.holder.id) : run; };
  if (std::ranges::any_of(parts, [&](const RunRecord& run) { return holder_of(run).life.stage < Stage::kCollected; }))
    return;
  for (const RunRecord& run : parts) {
    const Lifecycle holder = holder_of(run).life;
    ledger.record(run.id, {LifecycleEvent::Kind::kMachineLost, holder.outcome, holder.error});
  }
  record_end(ledger, series.id, false);
}

void supervise_any(Ledger& ledger, const std::string& run_id, SupervisorMode mode,
                   const std::optional<Payload>& payload) {
  supervise(ledger, run_id, mode, payload, supervise_series);
}

}  // namespace rrun
