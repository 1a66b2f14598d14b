#include "supervise/session/stored_results.hpp"

#include "base/files.hpp"
#include "base/signals.hpp"
#include "store/s3.hpp"
#include "store/stored_run.hpp"
#include "supervise/session/policy.hpp"
#include "supervise/session/unseen_end.hpp"
#include "transfer/copy_results.hpp"
#include "transfer/store_reader.hpp"

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

// When the machine is known to have been there, by what it has stored.
Instant seen_in_store(const StoredRun& stored, const RunRecord& run) {
  if (stored.attempt < run.attempt.number) return {};
  const bool has_held = stored.job.phase == wire::Phase::kEnded && stored.job.ending != wire::Ending::kReclaimed;
  return stored.job.ended_at + (has_held ? run.job.hold : 0s);
}

bool is_whole(const std::optional<StoredRun>& stored, const RunRecord& run) {
  return stored && stored->job.phase == wire::Phase::kEnded && stored->attempt >= run.attempt.number;
}

void record_as_collected(RunRecord& run, const StoredRun& stored) {
  run.life = after(run.life, {.kind = kJobStarted, .at = stored.job.started_at});
  run.life = after(run.life, end_of_job({.job = stored.job, .clock = now()}, run, false));
  run.life = after(run.life, {kCollected});
  run.totals.result_files = count_files(stored.results);
  run.totals.result_bytes = total_size(stored.results);
  run.totals.busy_files = 0;
}

bool wants_relaunch(const StoredRun& stored, const RunRecord& run) {
  return stored.job.ending == wire::Ending::kReclaimed && may_relaunch(run, false);
}

}  // namespace

bool collect_from_store(Session& session, Presence presence) try {
  if (session.job().store.empty() || session.stage() == Stage::kPreparing || session.run().kind == RunKind::kDev ||
      !session.run().may_collect())
    return false;
  StoreReader reader(session.run(), {});
  const std::optional<StoredRun> stored = reader.state();
  if (stored)
    bill_until_last_seen(session.ledger(), session.run().id, session.machine(), seen_in_store(*stored, session.run()));
  const bool has_all = is_whole(stored, session.run());
  if (!stored || stored->attempt < session.run().attempt.number || (!has_all && presence != Presence::kGone))
    return false;
  session.events().begin("collect", "Collecting results from " + session.job().store);
  reader.copy_logs(session.files(), stored->attempt);
  reader.copy_results(session.files(), *stored);
  session.events().end(fmt::format("Collected {} from the store", count_of(count_files(stored->results), "file")));
  if (!stored->unfinished.empty())
    session.events().warn(unfinished_warning(session.run(), stored->attempt, stored->unfinished));
  if (!has_all) return false;
  const bool relaunches = wants_relaunch(*stored, session.run());
  session.update([&](RunRecord& run) {
    run.attempt.machine_was_taken = relaunches;
    if (!relaunches) record_as_collected(run, *stored);
  });
  return !relaunches;
} catch (const Error& error) {
  if (presence == Presence::kGone) throw;  // it is the only copy, so the run must wait for it
  session.events().warn(fmt::format("{}\nCollecting from the instance instead.", error.what()));
  return false;
}

bool note_if_stored(Ledger& ledger, const std::string& run_id, Machine& machine) try {
  const RunRecord run = ledger.run(run_id);
  if (run.job.store.empty() || run.kind != RunKind::kJob || run.life.stage == Stage::kPreparing ||
      run.life.stage >= Stage::kCollected)
    return false;
  // Commands such as `ls` come here, and must not hang.
  const auto give_up_when_slow = [deadline = now() + 20s] {
    if (interruptions() > 0) throw Cancelled();
    if (now() > deadline) throw Error("the store does not answer");
  };
  const std::optional<StoredRun> stored = StoreReader(run, give_up_when_slow).state();
  if (stored) bill_until_last_seen(ledger, run_id, machine, seen_in_store(*stored, run));
  if (!is_whole(stored, run) || wants_relaunch(*stored, run)) return false;
  ledger.update_run(run_id, [&](RunRecord& changed) {
    record_as_collected(changed, *stored);
    changed.totals.only_in_store = true;
  });
  return true;
} catch (const Error&) {
  return false;  // a store that cannot be read now is read again when the run is fetched
}

void bring_from_store(Ledger& ledger, const std::string& run_id, Portion portion, const CancelCheck& cancel_check) {
  const RunRecord run = ledger.run(run_id);
  const bool is_behind =
      portion == Portion::kLogs && run.life.stage > Stage::kPreparing && run.life.stage < Stage::kEnded;
  if (run.job.store.empty() || run.controller.is_there ||
      !(run.totals.only_in_store || run.life.results_lost || is_behind))
    return;
  const RunFiles files = ledger.home().run(run_id);
  make_private_folder(files.root);
  const Fd lock = file_lock::try_acquire(is_behind ? files.supervisor_lock() : files.root / "store.lock");
  if (!lock && is_behind) return;
  if (!lock) throw Error(fmt::format("another command is fetching run {} from the store", run_id), "Wait for it.");
  StoreReader reader(run, cancel_check);
  const std::optional<StoredRun> stored = reader.state();
  if (!stored && run.totals.only_in_store)
    throw Error(fmt::format("run {} is no longer in {}", run_id, run.job.store), "Check what has deleted it.");
  if (!stored) return;
  reader.copy_logs(files, stored->attempt);
  if (portion == Portion::kLogs) return;
  reader.copy_results(files, *stored);
  ledger.update_run(run_id, [&](RunRecord& changed) {
    changed.totals.only_in_store = false;
    changed.life.results_lost = !is_whole(stored, run);
    changed.totals.result_files = count_files(stored->results);
    changed.totals.result_bytes = total_size(stored->results);
  });
}

RunRecord find_in_store(const std::string& store, const std::string& run_id, const CloudOptions& cloud,
                        const CancelCheck& cancel_check) {
  RunRecord run;
  run.id = run.machine_id = run_id;
  run.job.name = "stored";
  run.job.store = store;
  run.job.cloud = cloud;
  const std::optional<StoredRun> stored = is_plain(run_id, "") ? StoreReader(run, cancel_check).state() : std::nullopt;
  if (!stored)
    throw Error(fmt::format("there is no run {} in {}", in_quotes(run_id), store),
                fmt::format("Give its whole id: {} {}/", kListS3, store));
  run.life = {.stage = Stage::kStarting, .created_at = stored->job.started_at};
  run.attempt.number = stored->attempt;
  run.totals.only_in_store = true;
  if (is_whole(stored, run) && stored->job.ending != wire::Ending::kReclaimed) {  // else it may have been relaunched
    record_as_collected(run, *stored);
  } else {
    const std::string when = to_local_time(stored->job.ended_at);
    const bool is_running = !is_whole(stored, run) && is_sign_of_life(stored->job.ended_at);
    const Problem why{is_running ? "the job was still running at " + when + ", which is as far as the store has it"
                                 : "the store has the run only up to " + when,
                      is_running ? "Fetch it again later." : "Its machine may have more: rrun fetch " + run_id};
    run.life = after(run.life, {.kind = kJobStarted, .at = stored->job.started_at});
    run.life = after(run.life, {kMachineLost, is_running ? Outcome::kElsewhere : Outcome::kUnknown, why});
  }
  run.life = after(run.life, {.kind = kReleased, .at = stored->job.ended_at});
  return run;
}

}  // namespace rrun
