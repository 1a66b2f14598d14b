#include "run/supervisor.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "run/collect.hpp"
#include "run/conductor.hpp"
#include "run/dev.hpp"
#include "run/holder.hpp"
#include "run/relaunch.hpp"
#include "run/release.hpp"
#include "run/startup.hpp"
#include "run/store.hpp"
#include "run/watch.hpp"

namespace rrun {
namespace {

using enum Fact::Kind;

// A store that cannot be read now is read again when the run is fetched.
bool is_stored(Ledger& ledger, const std::string& run_id) try {
  return note_if_stored(ledger, run_id);
} catch (const Error&) {
  return false;
}

Problem ended_too_early() { return {"rrun was ended before the job had started", "Launch it again."}; }

class Supervisor {
 public:
  Supervisor(Ledger& ledger, const std::string& run_id)
      : ledger_(ledger), session_(ledger, run_id), connection_(session_) {}

  void run(Errand errand, const std::optional<Payload>& payload) {
    while (true) {
      try {
        switch (next_step(session_.stage(), errand)) {
          case Step::kStart: start_run(session_, connection_, payload); break;
          case Step::kConfirmStart: confirm_start(session_, connection_); break;
          case Step::kWatch:
            if (!watch(payload)) return;
            break;
          case Step::kCollect: collect(); break;
          case Step::kRelease: release_machine(session_, connection_); break;
          case Step::kCleanUp: clean_up(session_, connection_); break;
          case Step::kAbandon: abandon(); break;
          case Step::kLookOnly:
            note_presence(ledger_, session_.run().id, session_.provider());
            session_.refresh();
            if (session_.stage() < Stage::kCollected) return;
            break;
          case Step::kNothing: return;
        }
      } catch (const MachineLost& loss) {
        relaunch_or_give_up(session_, connection_, loss, payload);
      } catch (const CollectedFromStore&) {
        continue;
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
    collect_results(session_, connection_);
  } catch (const MachineLost&) {
    throw;
  } catch (const CollectedFromStore&) {
    throw;
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    if (session_.run().life.parked) throw;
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
    if (ledger.run(run_id).trouble) ledger.update_run(run_id, [](RunRecord& run) { run.trouble = {}; });
    if (ledger.run(run_id).is_series()) return conduct(ledger, run_id, errand);
    supervisor.run(errand, payload);
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    try {
      ledger.update_run(run_id, [&](RunRecord& run) { run.trouble = {mask_tokens(error.what()), error.cure()}; });
    } catch (const Error&) {
      supervisor.release_if_worthless();
      throw Error(error);
    }
  }
}

void note_presence(Ledger& ledger, const std::string& run_id, Provider& provider) {
  const Presence presence = provider.observe();
  if (presence != Presence::kUp && is_stored(ledger, run_id)) return;
  const RunRecord run = ledger.run(run_id);
  const Lifecycle& life = run.life;
  // Whoever attends to the run next relaunches it.
  const bool goes_on = (run.machine_was_taken || provider.was_taken_away()) && may_relaunch(run, false);
  if (presence == Presence::kGone && goes_on && life.stage > Stage::kPreparing) return;
  if (presence == Presence::kParked && !life.parked) ledger.record(run_id, {kParked});
  if (presence == Presence::kUp && life.parked && provider.is_rented()) ledger.record(run_id, {kReached});
  if (presence == Presence::kGone && life.stage == Stage::kPreparing) {
    ledger.update_run(run_id, [](RunRecord& changed) {
      changed.may_be_repeated = !changed.life.started_at;
      changed.life = after(changed.life, {kAborted, Outcome::kFailed, ended_too_early()});
    });
  } else if (presence == Presence::kGone) {
    ledger.record(run_id,
                  {kMachineLost, Outcome::kLost, {"the instance was terminated before its results were collected"}});
  }
}

}  // namespace rrun
