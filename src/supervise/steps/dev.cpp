#include "supervise/steps/dev.hpp"

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "supervise/session/policy.hpp"
#include "supervise/steps/job_end.hpp"
#include "supervise/steps/startup.hpp"
#include "supervise/steps/watch.hpp"
#include "transfer/dev_sync.hpp"

namespace rrun {
namespace {

using enum LifecycleEvent::Kind;

void sync_all(Session& session, Connection& connection) {
  session.events().begin("collect", "Bringing the last changes back");
  DevSync sync(session.run(), session.ledger().home());
  const auto effort = session.cancel_requested() ? FolderSync::Effort::kLast : FolderSync::Effort::kBeforeParking;
  const Copied copied = connection.with_link([&](AgentLink& link) { return sync.run(link, effort); });
  for (const std::string& warning : copied.warnings) session.events().warn(warning);
  throw_if_set(copied.problem);
  if (!copied.missing.empty()) {
    throw Error(fmt::format("{} cannot be brought back from the machine", some_of(copied.missing)),
                "Check its permissions, there and here.");
  }
  session.events().end("All of the machine's changes are here");
}

void park(Session& session, Connection& connection, const Problem& why_not_synced = {}) {
  connection.close();
  session.machine().park();
  session.update([&](RunRecord& run) {
    run.requests.fetch = {run.requests.fetch.asked, run.requests.fetch.asked, why_not_synced};
    run.requests.park = {run.requests.park.asked, run.requests.park.asked, why_not_synced};
    run.totals.busy_files = 0;
    run.life = after(run.life, {kParked});
  });
}

// So that the first command after a resume does not meet the old files.
void send_what_changed_meanwhile(Session& session, Connection& connection) try {
  DevSync sync(session.run(), session.ledger().home());
  const Copied copied =
      connection.with_link([&](AgentLink& link) { return sync.run(link, FolderSync::Effort::kRoutine); });
  for (const std::string& warning : copied.warnings) session.events().warn(warning);
} catch (const Error&) {
  connection.close();  // the mirror meets the same trouble, reports it and keeps trying
}

// An instance is stopped first if its job has ended, since only a start gives it its own type and a new budget.
void resume(Session& session, Connection& connection, const std::optional<Payload>& payload) {
  Machine& machine = session.machine();
  const bool may_run = machine.observe() == Presence::kUp && !session.machine_record().instance.started_for_collection;
  const wire::Phase phase = may_run ? connection.greet().job.phase : wire::Phase::kEnded;
  if (phase == wire::Phase::kRunning) return;
  const Payload job = payload ? *payload : resolve_payload(session.job(), current_environment());
  if (phase == wire::Phase::kEnded) {
    park(session, connection);
    machine.wake(Purpose::kWork);  // first, so that one which does not start is as it was
    session.update([](RunRecord& run) {
      ++run.attempt.number;
      run.dev.is_synced = run.dev.is_set_up = false;
    });
  }
  restart_job(session, connection, job);
  send_what_changed_meanwhile(session, connection);
  session.events().begin("run", "Resumed");
}

void handle_resume(Session& session, Connection& connection, const std::optional<Payload>& payload) {
  const int asked = session.run().requests.resume.asked;
  Problem problem;
  try {
    resume(session, connection, payload);
    write_ssh_config(session.ledger());
  } catch (const Error& error) {
    problem = {error.what(), error.cure()};
  }
  session.update([&](RunRecord& run) { run.requests.resume = {run.requests.resume.asked, asked, problem}; });
  if (!problem) return;
  park(session, connection, problem);
  throw Error(problem.message, problem.cure);
}

void sync_or_park(Session& session, Connection& connection) try {
  sync_all(session, connection);
} catch (const std::exception& failure) {
  const Error error = as_error(failure);
  const std::string again = fmt::format("{} Then: rrun {} {}", error.cure(),
                                        session.cancel_requested() ? "cancel" : "fetch", session.run().id);
  const Problem problem{fmt::format("{}\nThe dev machine is parked, and keeps its files.", error.what()), again};
  if (session.run().life.parked) throw;
  park(session, connection, problem);
  throw Error(problem.message, problem.cure);
}

// Of one that was in step when it parked. Another computer may have resumed it since, or collected it.
bool may_end_unseen(Session& session) {
  Machine& machine = session.machine();
  return session.run().is_launched_here() && !DevSync(session.run(), session.ledger().home()).lacks_ignored_files() &&
         !(machine.observe() == Presence::kGone && is_known_only_elsewhere(machine.explain_absence().outcome));
}

}  // namespace

bool supervise_dev_machine(Session& session, Connection& connection, const std::optional<Payload>& payload) {
  write_ssh_config(session.ledger());
  if (session.run().requests.resume.is_pending() && !session.cancel_requested())
    handle_resume(session, connection, payload);
  if (!session.run().dev.is_synced || (session.cancel_requested() && !may_end_unseen(session))) {
    const wire::Report report = watch_until_job_ends(session, connection);
    if (session.stage() != Stage::kRunning) return true;
    connection.wait_for_turn();
    if (never_came_up(session.run(), report)) {
      if (report.is_set_up) sync_or_park(session, connection);
      record_end_of_job(session, report);
      session.record({kCollected});
      return true;
    }
    if (report.job.phase == wire::Phase::kEnded && !session.cancel_requested()) {
      const std::string why = end_of_job(report, session.run(), false).error.message;
      session.events().note(report.job.ending == wire::Ending::kIdle
                                ? "Parking the machine, as it is idle"
                                : std::string(trim("Parking the machine. " + why)));
    }
    sync_or_park(session, connection);
    // Its launcher may have resumed it while this computer was asleep.
    if (!session.run().is_launched_here() && connection.greet().job.started_at != report.job.started_at) return true;
    session.update([](RunRecord& run) { run.dev.is_synced = true; });
  }
  if (session.cancel_requested()) {
    session.update([](RunRecord& run) {
      run.life = after(after(run.life, {kJobEnded, Outcome::kCancelled}), {kCollected});
    });
    return true;
  }
  park(session, connection);
  return session.run().requests.resume.is_pending();
}

std::string jupyter_token(const RunFiles& files) {
  constexpr std::size_t kLength = 48;
  if (!path_exists(files.jupyter_token())) write_file_atomically(files.jupyter_token(), random_id(kLength));
  return read_file(files.jupyter_token(), kKiB);
}

std::string ssh_name(const std::string& run_name) {
  const std::string name = made_plain(run_name, '-');
  return name.starts_with('-') ? "dev" + name : name;
}

void write_ssh_config(Ledger& ledger) {
  std::string text = "# Written by rrun, which replaces it whenever a dev machine starts or ends.\n";
  for (const RunRecord& run : ledger.unsettled_runs()) {
    if (run.kind != RunKind::kDev || !has_own_machine(run) || run.life.stage >= Stage::kCollected) continue;
    text += "\n" + transport_to(ledger, run)->ssh_config_entry(ssh_name(run.job.name) + " " + run.id);
  }
  write_file_atomically(ledger.home().ssh_config(), text);
}

}  // namespace rrun
