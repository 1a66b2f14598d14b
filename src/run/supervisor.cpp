#include "run/supervisor.hpp"

#include "base/files.hpp"
#include "run/collect.hpp"
#include "run/startup.hpp"
#include "run/watch.hpp"

namespace rrun {
namespace {

using enum Fact::Kind;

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
          case Step::kWatch: watch_job(session_, connection_); break;
          case Step::kCollect: collect(); break;
          case Step::kRelease: release(); break;
          case Step::kCleanUp: clean_up(); break;
          case Step::kAbandon: abandon(); break;
          case Step::kLookOnly:
            note_presence(ledger_, session_.run().id, session_.provider());
            session_.refresh();
            if (session_.stage() < Stage::kCollected) return;
            break;
          case Step::kNothing: return;
        }
      } catch (const MachineLost& loss) {
        session_.record({kMachineLost, Outcome::kLost, {loss.what(), loss.cure()}});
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
  void abandon() {
    session_.give_up();
    session_.provider().check_identity();
    session_.record(
        session_.cancel_requested()
            ? Fact{kAborted, Outcome::kCancelled}
            : Fact{kAborted, Outcome::kFailed, {"rrun was ended before the job had started", "Launch it again."}});
  }

  // If the results cannot be taken now, they wait on a machine that costs as little as it can.
  void collect() try { collect_results(session_, connection_); } catch (const MachineLost&) {
    throw;
  } catch (const std::exception& failure) {
    const Error error = as_error(failure);
    if (session_.run().life.parked) throw;
    try {
      session_.provider().park();
    } catch (const Error&) {
      // The guard does it a little later.
    }
    session_.record({kParked});
    throw Error(fmt::format("{}\nThe results are kept on the machine.", error.what()),
                fmt::format("{} Then: rrun fetch {} [--results DIR]", error.cure(), session_.run().id));
  }

  void release() {
    remove_tree(session_.files().snapshot());
    const MachineRecord machine = session_.machine();
    if (machine.instance.launch_asked_at) {
      connection_.close();
      session_.events().begin("release", "Terminating the instance");
      session_.provider().release();
      const std::string id = session_.machine().instance.id;
      session_.events().end(id.empty() ? "No instance was launched" : "Terminated " + id);
    } else {
      session_.provider().release();  // the lead may have launched one for this node
    }
    try {
      remove_from_host();
    } catch (const Error&) {
      // It costs nothing, so the user need not wait for it. Clean-up tries again.
    }
    session_.record({kReleased});
  }

  void remove_from_host() {
    if (!session_.machine().holds_run) return;
    connection_.tell_once(wire::Remove{});
    connection_.close();
    session_.set_holds_run(false);
  }

  void clean_up() {
    remove_from_host();
    session_.provider().clean_up();
    session_.record({kCleanedUp});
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
  const Lifecycle life = ledger.run(run_id).life;
  if (presence == Presence::kParked && !life.parked) ledger.record(run_id, {kParked});
  if (presence == Presence::kUp && life.parked && provider.is_rented()) ledger.record(run_id, {kReached});
  if (presence == Presence::kGone && life.stage == Stage::kPreparing) {
    ledger.record(run_id,
                  {kAborted, Outcome::kFailed, {"rrun was ended before the job had started", "Launch it again."}});
  } else if (presence == Presence::kGone) {
    ledger.record(run_id,
                  {kMachineLost, Outcome::kLost, {"the instance was terminated before its results were collected"}});
  }
}

}  // namespace rrun
