#include "supervise/steps/relaunch.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "supervise/session/notices.hpp"
#include "supervise/session/policy.hpp"
#include "supervise/session/unseen_end.hpp"

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

// Before anything is paid for. The run stays as it is, so that a later supervisor that has them can go on.
void require_secrets(const Job& job) try { resolve_payload(job, current_environment()); } catch (const Error& error) {
  throw Error(
      fmt::format("{} took the machine away, and the job cannot be relaunched: {}", traits_of(job).cloud, error.what()),
      job.had_tokens ? "`rrun cancel` ends the run." : "Set it here, or end the run with `rrun cancel`.");
}

// The job may have failed, or somebody may have ended it, and it may have spent any part of its cap.
void require_command(Session& session) {
  const MachineRecord machine = session.machine_record();
  const std::string gone = fmt::format("instance {} is gone, and {} no longer tells when or why", machine.instance.id,
                                       session.traits().cloud);
  if (!was_asked_for_since_power_off(session.run(), machine)) {
    throw Error(gone + ", so the job is not relaunched unless you ask",
                "Decide whether it should go on; `rrun cancel` ends it, with what was mirrored.");
  }
  session.events().warn(fmt::format(
      "The {}. The bill counts it until {}, when it last answered; it may have cost up to {} more", gone,
      to_local_time(known_end(session.ledger(), session.run())), format_usd(machine.bill.most_uncounted())));
}

constexpr const char* kWhatIsKept = "The results are the files that were copied before the machine was taken away.";

Problem why_limits_forbid(const RunRecord& run, MachineRecord machine) try {
  if (run.attempt.ran_before >= run.job.limits.max_time)
    return {"the job was not relaunched, as it has used up --max-time", kWhatIsKept};
  machine.spent_before = machine.bill.total(now()).value_or(0);
  if (!run.is_guest()) budget_of(run, machine);
  return {};
} catch (const Error&) {
  return {"the job was not relaunched, as too little of --max-cost is left", kWhatIsKept};
}

}  // namespace

void relaunch_or_give_up(Session& session, Connection& connection, const Interrupted& interruption,
                         const std::optional<Payload>& payload) {
  const Problem& loss = interruption.loss;
  connection.close();
  bill_until_last_seen(session.ledger(), session.run().id, session.machine());
  const bool had_notice = session.run().attempt.machine_was_taken;
  const bool was_taken = interruption.outcome == Outcome::kLost && (had_notice || session.machine().was_taken_away());
  if (!was_taken || !session.has_retries() || !path_exists(session.files().snapshot())) {
    const bool was_cancelled = was_taken && session.cancel_requested();
    LifecycleEvent end =
        was_cancelled ? LifecycleEvent{kDiscarded} : LifecycleEvent{kMachineLost, interruption.outcome, loss};
    end.at = known_end(session.ledger(), session.run());
    return session.record(end);
  }
  session.update([](RunRecord& run) { run.attempt.machine_was_taken = true; });
  if (session.machine().is_forgotten()) require_command(session);
  session.machine().release();
  session.set_has_remote_folder(false);
  if (!payload) require_secrets(session.job());

  const MachineRecord machine = session.machine_record();
  const RunFiles& files = session.files();
  const Instant ended_at = session.run().attempt.stopped_at.value_or(known_end(session.ledger(), session.run()));
  session.update([&](RunRecord& run) {
    if (const auto began = std::exchange(run.attempt.started_at, std::nullopt))
      run.attempt.ran_before += std::max<Seconds>(ended_at - *began, 0s);
    run.attempt.machine_was_taken = false;
    run.attempt.stopped_at.reset();
    run.life = after(run.life, {.kind = kRelaunched, .at = ended_at});
    if (const Problem limit = why_limits_forbid(run, machine)) {
      run.life = after(run.life, {kAborted, Outcome::kLimit, limit});
      return;
    }
    ++run.attempt.number;
    if (run.is_guest()) ++run.holder.attempt;
    count_logs_as_earlier(run.attempt, files);
  });
  session.forget_deadline();
  session.forget_absence();
  if (session.stage() == Stage::kPreparing && !had_notice) notify_of_loss(session, loss.message);
  if (session.stage() != Stage::kPreparing || session.run().kind == RunKind::kHolder) return;
  session.events().warn(fmt::format("The {}; relaunching, attempt {} of at most {}", loss.message,
                                    session.run().attempt.number, session.job().retries + 1));
}

}  // namespace rrun
