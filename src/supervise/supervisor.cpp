#include "supervise/supervisor.hpp"

#include "base/units.hpp"
#include "control/supervisor_process.hpp"
#include "supervise/session/holder.hpp"
#include "supervise/session/notices.hpp"
#include "supervise/session/stored_results.hpp"
#include "supervise/session/unseen_end.hpp"
#include "supervise/steps/collect.hpp"
#include "supervise/steps/dev.hpp"
#include "supervise/steps/failed_start.hpp"
#include "supervise/steps/job_end.hpp"
#include "supervise/steps/job_start.hpp"
#include "supervise/steps/relaunch.hpp"
#include "supervise/steps/relaying.hpp"
#include "supervise/steps/release.hpp"
#include "supervise/steps/startup.hpp"
#include "supervise/steps/watch.hpp"

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

Problem ended_too_early() { return {"rrun was ended before the job had started", "Launch it again."}; }

class Supervisor {
 public:
  Supervisor(Ledger& ledger, const std::string& run_id, SeriesStep series_step, const Words& notify)
      : ledger_(ledger), series_step_(series_step), session_(ledger, run_id, notify), connection_(session_) {}

  // Trouble that may pass is waited out, for as long as somebody wants the run.
  void run(SupervisorMode mode, const std::optional<Payload>& payload) {
    if (payload) connection_.begin_with(payload->login);
    Backoff backoff(2s, 30s);
    std::optional<Interrupted> interruption;
    while (true) {
      try {
        if (interruption) {
          handle(*std::exchange(interruption, std::nullopt), payload);
        } else if (!take_step(mode, payload)) {
          return;
        }
        session_.note_progress();
      } catch (const Interrupted& caught) {
        interruption = caught;
      } catch (const Error& error) {
        if (!error.may_pass() || mode == SupervisorMode::kCleanUpOnly) throw;
        session_.note_setback(error);
        pause_unless_cancelled(backoff.next());
        session_.refresh();
      }
    }
  }

  // When even the ledger fails: a machine that holds nothing of value must not go on billing for that.
  void release_if_worthless() {
    if (session_.stage() != Stage::kPreparing) return;
    session_.ignore_cancel_and_deadline();
    session_.machine().release();
  }

 private:
  // False if there is no further one to take.
  bool take_step(SupervisorMode mode, const std::optional<Payload>& payload) {
    if (session_.run().controller.is_there) return false;
    if (session_.run().is_series()) {
      series_step_(ledger_, session_.run().id, mode, session_.notify());
      return false;
    }
    switch (next_step(session_.stage(), mode, session_.run().attempt.number > 1)) {
      case Step::kStart: start_run(session_, connection_, payload); break;
      case Step::kConfirmStart: confirm_start(session_, connection_); break;
      case Step::kWatch:
        if (session_.run().kind == RunKind::kDev) return supervise_dev_machine(session_, connection_, payload);
        if (const wire::Report last = watch_until_job_ends(session_, connection_); session_.stage() == Stage::kRunning)
          conclude_job(session_, connection_, last);
        break;
      case Step::kCollect: collect(); break;
      case Step::kRelease:
        release_machine(session_, connection_);
        if (session_.run().kind == RunKind::kController) take_over_work(mode);
        break;
      case Step::kCleanUp:
        notify_of_end(ledger_, session_.run().visible_id(), session_.notify());
        clean_up(session_, connection_);
        break;
      case Step::kAbandon: abandon(); break;
      case Step::kLookOnly:
        note_presence(ledger_, session_.run().id, session_.machine());
        session_.refresh();
        return session_.stage() >= Stage::kCollected;
      case Step::kNothing: return false;
    }
    return true;
  }

  void take_over_work(SupervisorMode mode) {
    for (const std::string& id : ledger_.node_ids(session_.run().series_id))
      try_start_supervisor(ledger_.home(), id, mode);
  }

  void handle(const Interrupted& interruption, const std::optional<Payload>& payload) {
    if (interruption.reason == Interrupted::Reason::kMachineLost) {
      relaunch_or_give_up(session_, connection_, interruption, payload);
    } else if (interruption.reason != Interrupted::Reason::kBeginAgain) {
      end_startup(session_, connection_, interruption.reason);
    }
  }

  void pause_unless_cancelled(Seconds span) {
    const bool was_cancelled = session_.cancel_requested();
    for (const Instant end = now() + span; now() < end && session_.cancel_requested() == was_cancelled;)
      pause(kCancelCheckInterval);
  }

  void abandon() {
    session_.ignore_cancel_and_deadline();
    session_.machine().check_identity();
    const LifecycleEvent end = session_.cancel_requested()
                                   ? LifecycleEvent{kAborted, Outcome::kCancelled}
                                   : LifecycleEvent{kAborted, Outcome::kFailed, ended_too_early()};
    session_.update([&](RunRecord& run) {
      run.attempt.may_be_repeated = end.outcome == Outcome::kFailed && !run.life.started_at;
      run.life = after(run.life, end);
    });
  }

  // If the results cannot be taken now, they wait on a machine that costs as little as it can.
  void collect() try {
    connection_.wait_for_turn();
    const RunKind kind = session_.run().kind;
    if (kind == RunKind::kHolder) wait_for_guests(session_, connection_);
    if (kind == RunKind::kController) Relay(session_, connection_).drain();
    if (kind != RunKind::kController && !holds_for_a_series(session_.run()))
      return collect_results(session_, connection_);
    connection_.mark_as_collected();
    session_.record({kCollected});
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    if (session_.run().life.parked || error.may_pass() || !session_.run().may_collect()) throw;
    const std::string cure = fmt::format("{} Then: rrun fetch {} [--results DIR]", error.cure(), session_.run().id);
    if (session_.machine_record().plan.spot) {
      throw Error(fmt::format("{}\nThe machine cannot park, so the results last only for {}.", error.what(),
                              format_duration(session_.job().hold)),
                  cure);
    }
    try {
      session_.machine().park();
    } catch (const Error&) {
      // The guard does it a little later.
    }
    session_.record({kParked});
    throw Error(fmt::format("{}\nThe results are kept on the machine.", error.what()), cure);
  }

  Ledger& ledger_;
  SeriesStep series_step_;
  Session session_;
  Connection connection_;
};

}  // namespace

void supervise(Ledger& ledger, const std::string& run_id, SupervisorMode mode, const std::optional<Payload>& payload,
               SeriesStep series_step) {
  Supervisor supervisor(ledger, run_id, series_step, payload ? payload->notify : Words());
  try {
    forget_stall_reason(ledger, run_id);
    supervisor.run(mode, payload);
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    try {
      ledger.update_run(run_id, [&](RunRecord& run) {
        run.health.stall_reason = {mask_tokens(error.what()), error.cure()};
        run.health.setback = {};
      });
    } catch (const Error&) {
      supervisor.release_if_worthless();
      throw Error(error);
    }
  }
}

void note_presence(Ledger& ledger, const std::string& run_id, Machine& machine) {
  const Presence presence = machine.observe();
  if (presence != Presence::kUp && note_if_stored(ledger, run_id, machine)) return;
  bill_until_last_seen(ledger, run_id, machine);
  const RunRecord run = ledger.run(run_id);
  const Lifecycle& life = run.life;
  // Whoever attends to the run next relaunches it.
  const bool goes_on = presence == Presence::kGone && (run.attempt.machine_was_taken || machine.was_taken_away()) &&
                       may_relaunch(run, false) && !is_known_only_elsewhere(machine.explain_absence().outcome);
  if (life.stage == Stage::kPreparing ? run.attempt.number > 1 : goes_on) return;
  if (presence == Presence::kParked && !life.parked) ledger.record(run_id, {kParked});
  if (presence == Presence::kParked) machine.economise();
  if (presence == Presence::kUp && life.parked && has_own_machine(run)) ledger.record(run_id, {kReached});
  if (presence == Presence::kGone && life.stage == Stage::kPreparing) {
    ledger.update_run(run_id, [](RunRecord& changed) {
      changed.attempt.may_be_repeated = !changed.life.started_at;
      changed.life = after(changed.life, {kAborted, Outcome::kFailed, ended_too_early()});
    });
  } else if (presence == Presence::kGone) {
    Absence absence = explain_absence(ledger, run, machine);
    if (!absence.why) absence.why = {"the instance was terminated before its results were collected"};
    ledger.record(run_id, {kMachineLost, absence.outcome, absence.why, {}, known_end(ledger, run)});
  }
}

}  // namespace rrun
