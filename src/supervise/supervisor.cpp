#include "supervise/supervisor.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "supervise/steps/collect.hpp"
#include "series/series_supervisor.hpp"
#include "supervise/steps/dev.hpp"
#include "supervise/session/holder.hpp"
#include "supervise/steps/relaunch.hpp"
#include "supervise/steps/release.hpp"
#include "supervise/steps/startup.hpp"
#include "supervise/session/stored_results.hpp"
#include "control/supervisor_process.hpp"
#include "supervise/session/unseen_end.hpp"
#include "supervise/steps/watch.hpp"

namespace rrun {
namespace {

using enum Fact::Kind;

// A store that cannot be read now is read again when the run is fetched.
bool is_stored(Ledger& ledger, const std::string& run_id, Provider& provider) try {
  return note_if_stored(ledger, run_id, provider);
} catch (const Error&) {
  return false;
}

Problem ended_too_early() { return {"rrun was ended before the job had started", "Launch it again."}; }

class Supervisor {
 public:
  Supervisor(Ledger& ledger, const std::string& run_id)
      : ledger_(ledger), session_(ledger, run_id), connection_(session_) {}

  // Trouble that may pass is waited out, for as long as somebody wants the run.
  void run(Errand errand, const std::optional<Payload>& payload) {
    Backoff backoff(2s, 30s);
    while (true) {
      try {
        if (!take_step(errand, payload)) return;
        session_.note_progress();
      } catch (const Error& error) {
        if (!error.may_pass() || errand == Errand::kTidy) throw;
        session_.note_setback(error);
        pause_unless_cancelled(backoff.next());
        session_.refresh();
      }
    }
  }

  // When even the ledger fails: a machine that holds nothing of value must not go on billing for that.
  void release_if_worthless() {
    if (session_.stage() != Stage::kPreparing) return;
    session_.give_up();
    session_.provider().release();
  }

 private:
  // False if there is no further one to take.
  bool take_step(Errand errand, const std::optional<Payload>& payload) try {
    if (session_.run().is_series()) {
      conduct(ledger_, session_.run().id, errand);
      return false;
    }
    switch (next_step(session_.stage(), errand, session_.run().attempts > 1)) {
      case Step::kStart: start_run(session_, connection_, payload); break;
      case Step::kConfirmStart: confirm_start(session_, connection_); break;
      case Step::kWatch: return watch(payload);
      case Step::kCollect: collect(); break;
      case Step::kRelease: release_machine(session_, connection_); break;
      case Step::kCleanUp: clean_up(session_, connection_); break;
      case Step::kAbandon: abandon(); break;
      case Step::kLookOnly:
        note_presence(ledger_, session_.run().id, session_.provider());
        session_.refresh();
        return session_.stage() >= Stage::kCollected;
      case Step::kNothing: return false;
    }
    return true;
  } catch (const MachineLost& loss) {
    relaunch_or_give_up(session_, connection_, loss, payload);
    return true;
  } catch (const CollectedFromStore&) {
    return true;
  }

  void pause_unless_cancelled(Seconds span) {
    const bool was_cancelled = session_.cancel_requested();
    for (const Instant end = now() + span; now() < end && session_.cancel_requested() == was_cancelled;)
      pause(kCheckpointInterval);
  }

  bool watch(const std::optional<Payload>& payload) {
    if (session_.run().kind == RunKind::kDev) return tend_dev_machine(session_, connection_, payload);
    watch_job(session_, connection_);
    return true;
  }

  void abandon() {
    session_.give_up();
    session_.provider().check_identity();
    const Fact end = session_.cancel_requested() ? Fact{kAborted, Outcome::kCancelled}
                                                 : Fact{kAborted, Outcome::kFailed, ended_too_early()};
    session_.update([&](RunRecord& run) {
      run.may_be_repeated = end.outcome == Outcome::kFailed && !run.life.started_at;
      run.life = after(run.life, end);
    });
  }

  // If the results cannot be taken now, they wait on a machine that costs as little as it can.
  void collect() try {
    if (session_.run().kind == RunKind::kHolder) wait_for_guests(session_, connection_);
    if (holds_for_a_series(session_.run())) return session_.record({kCollected});
    collect_results(session_, connection_);
  } catch (const MachineLost&) {
    throw;
  } catch (const CollectedFromStore&) {
    throw;
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    if (session_.run().life.parked || error.may_pass()) throw;
    if (session_.job().aws.spot) {
      throw Error(fmt::format("{}\nA spot instance cannot park, so the results last only for {}.", error.what(),
                              format_duration(session_.job().hold)),
                  fmt::format("{} Then: rrun fetch {} [--results DIR]", error.cure(), session_.run().id));
    }
    try {
      session_.provider().park();
    } catch (const Error&) {
      // The guard does it a little later.
    }
    session_.record({kParked});
    throw Error(fmt::format("{}\nThe results are kept on the machine.", error.what()),
                fmt::format("{} Then: rrun fetch {} [--results DIR]", error.cure(), session_.run().id));
  }

  Ledger& ledger_;
  Session session_;
  Connection connection_;
};

}  // namespace

void supervise(Ledger& ledger, const std::string& run_id, Errand errand, const std::optional<Payload>& payload) {
  Supervisor supervisor(ledger, run_id);
  try {
    forget_trouble(ledger, run_id);
    supervisor.run(errand, payload);
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    try {
      ledger.update_run(run_id, [&](RunRecord& run) {
        run.trouble = {mask_tokens(error.what()), error.cure()};
        run.setback = {};
      });
    } catch (const Error&) {
      supervisor.release_if_worthless();
      throw Error(error);
    }
  }
}

void note_presence(Ledger& ledger, const std::string& run_id, Provider& provider) {
  const Presence presence = provider.observe();
  if (presence != Presence::kUp && is_stored(ledger, run_id, provider)) return;
  bill_until_last_seen(ledger, run_id, provider);
  const RunRecord run = ledger.run(run_id);
  const Lifecycle& life = run.life;
  // Whoever attends to the run next relaunches it.
  const bool goes_on = (run.machine_was_taken || provider.was_taken_away()) && may_relaunch(run, false);
  if (life.stage == Stage::kPreparing ? run.attempts > 1 : presence == Presence::kGone && goes_on) return;
  if (presence == Presence::kParked && !life.parked) ledger.record(run_id, {kParked});
  if (presence == Presence::kUp && life.parked && provider.is_rented()) ledger.record(run_id, {kReached});
  if (presence == Presence::kGone && life.stage == Stage::kPreparing) {
    ledger.update_run(run_id, [](RunRecord& changed) {
      changed.may_be_repeated = !changed.life.started_at;
      changed.life = after(changed.life, {kAborted, Outcome::kFailed, ended_too_early()});
    });
  } else if (presence == Presence::kGone) {
    const Problem why{"the instance was terminated before its results were collected"};
    ledger.record(run_id, {kMachineLost, Outcome::kLost, why, {}, known_end(ledger, run)});
  }
}

}  // namespace rrun
