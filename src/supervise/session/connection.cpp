#include "supervise/session/connection.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/system.hpp"
#include "base/units.hpp"
#include "control/visiting.hpp"
#include "job/carried.hpp"
#include "supervise/session/policy.hpp"
#include "supervise/session/stored_results.hpp"
#include "supervise/session/unseen_end.hpp"

namespace rrun {
namespace {

// An instance that outlives its deadline by this much, or a cancel, with no way in, is stopped from outside.
constexpr Seconds kUnreachableTooLong = 2min;

Interrupted machine_lost(std::string how) {
  return {Interrupted::Reason::kMachineLost, {std::move(how), "What was mirrored or fetched is kept."}};
}

Interrupted collected_by(const std::string& computer) {
  const std::string who = computer.empty() ? "the computer that launched it" : host_of_computer(computer);
  return {Interrupted::Reason::kMachineLost,
          {"the run was collected by " + who, "Its results are there."},
          Outcome::kElsewhere};
}

}  // namespace

Interrupted loss_of_machine(Session& session) {
  Machine& machine = session.machine();
  const bool was_taken = machine.was_taken_away() && !machine.is_forgotten();
  const Absence absence = explain_absence(session.ledger(), session.run(), machine);
  if (absence.why) return {Interrupted::Reason::kMachineLost, absence.why, absence.outcome};
  return machine_lost(fmt::format("instance {} was {}", session.machine_record().instance.id,
                                  was_taken ? fmt::format("taken away by {}", session.traits().cloud) : "terminated"));
}

struct Connection::Outage {
  Instant began_at = now();
  Instant next_look_at;
  bool woke_machine = false;
  std::string last_words;  // of ssh
};

void Connection::open(Patience patience, const Ahead& ahead) {
  const CancelCheck check = [this, cancel_check = session_.cancel_check()] {
    cancel_check();
    if (now() > answer_by_) throw wire::LinkLost("no answer");
  };
  const std::unique_ptr<Transport> transport = session_.machine().transport(patience);
  const std::shared_ptr<EarlyLogin> login = std::exchange(login_, nullptr);
  link_.emplace(login ? transport->open_line_on(std::move(login->shell), check) : transport->open_line(check));
  try {
    if (!has_own_machine(session_.run()) && session_.run().is_launched_here()) session_.set_has_remote_folder(true);
    if (session_.traits().is_acquired && session_.stage() > Stage::kPreparing) catch_up_with_other_computers();
    const wire::Hello hello = session_.hello();
    if (hello.terms && session_.run().requests.extend.is_pending() && !hello.keeps_terms)
      session_.note_deadline(*hello.terms);
    link_->send_ahead(session_.with_papers(hello));
    if (ahead) ahead(*link_);
    const auto report = link_->take_early<wire::Report>().value();
    collector_ = report.collector;
    if (const auto at = report.powered_off_at)
      session_.machine().amend_bill([&](Bill& bill) { bill.learn_end(now() - (report.clock - *at)); });
  } catch (...) {
    link_.reset();
    throw;
  }
}

// Before any terms are sent, which would be old ones, and would make a folder that is gone.
void Connection::catch_up_with_other_computers() {
  const auto report = link_->ask<wire::Report>(wire::Hello{session_.run().id});
  if (session_.run().is_launched_here() && report.revision <= session_.run().sharing.revision) return;
  const bool is_in_use = session_.read_papers(*link_, report.revision);
  if (report.is_absent && is_in_use && session_.run().sharing.standing == Standing::kVisitor)
    throw collected_by({});  // and kept
  take_note(report);
}

void Connection::connect(const Ahead& ahead) {
  Outage outage;
  Backoff backoff(200ms, session_.traits().is_queued ? 15s : session_.stage() == Stage::kPreparing ? 400ms : 4s);
  for (int attempt = 0;; ++attempt) {
    if (has_own_machine(session_.run()) && now() >= outage.next_look_at) look_into(outage);
    if (session_.run().is_guest()) look_after_holder();
    try {
      open(attempt % 3 == 2 ? Patience::kLong : Patience::kShort, ahead);  // for slow links
      break;
    } catch (const wire::LinkLost& loss) {
      outage.last_words = loss.what();
      give_up_if_hopeless(outage);
      if (session_.stage() > Stage::kPreparing && !outage.woke_machine) drop(loss);
    }
    pause(backoff.next(), session_.cancel_check());
  }
  was_connected_ = true;
  session_.note_progress();
  if (session_.run().life.parked) session_.record({LifecycleEvent::Kind::kReached});
  if (std::exchange(reported_loss_, false)) session_.events().note("Connected again");
}

// Whoever collects a run removes its folder, unless the machine goes too.
void Connection::take_note(const wire::Report& report) {
  collector_ = report.collector;
  is_collected_ = report.is_collected;
  const RunRecord& run = session_.run();
  const bool may_be_absent =
      run.life.stage >= Stage::kCollected || (has_own_machine(run) && run.life.stage == Stage::kStarting);
  if (!report.is_absent || run.is_launched_here() || may_be_absent) return;
  if (run.sharing.standing == Standing::kVisitor) throw collected_by({});
  throw machine_lost("the run is no longer on its machine");
}

void Connection::wait_for_turn() {
  if (!session_.run().may_collect()) close();  // it may have kept the machine on since an extension
  for (bool has_asked = false, has_told = false; session_.traits().is_acquired; has_asked = true) {
    if (collector_ == session_.name_as_collector()) return;
    if (is_collected_) throw collected_by(collector_);
    if (has_asked && session_.run().may_collect() && !std::exchange(has_told, true))
      session_.events().note(
          fmt::format("Waiting for {}, which is collecting the results", host_of_computer(collector_)));
    if (has_asked) pause(1s);
    session_.refresh();
    greet();
  }
}

void Connection::require_turn() const {
  if (session_.traits().is_acquired && collector_ != session_.name_as_collector())
    throw Interrupted{Interrupted::Reason::kBeginAgain};
}

// The launcher needs no mark, as it goes on to remove the run's folder or to end its machine.
void Connection::mark_as_collected() {
  if (session_.run().sharing.standing != Standing::kVisitor) return;
  wire::Hello hello{.run_id = session_.run().id, .terms = wire::Terms(), .keeps_terms = true};
  hello.wish = {.computer = session_.name_as_collector(), .is_done = true};
  ask<wire::Report>(hello);
  require_turn();
}

// Asks its cloud what has become of the machine.
void Connection::look_into(Outage& outage) {
  outage.next_look_at = now() + 3s;
  Machine& machine = session_.machine();
  const MachineRecord record = session_.machine_record();
  Presence presence = Presence::kUp;
  try {
    presence = machine.observe();
    if (presence == Presence::kUp) session_.note_progress();
    if (presence != Presence::kGone &&
        (was_connected_ || session_.stage() > Stage::kPreparing || now() > outage.began_at + 30s)) {
      machine.admit_this_computer();
    }
    const bool is_overdue = now() > record.bill.power_off_by + kUnreachableTooLong;
    const bool is_unwanted = session_.cancel_requested() && !record.instance.started_for_collection;
    if (presence == Presence::kUp && (is_overdue || is_unwanted) && now() > outage.began_at + kUnreachableTooLong) {
      session_.events().warn("The instance cannot be reached, so it is being stopped from outside");
      machine.park();
    }
  } catch (const WrongAccount&) {
    throw;
  } catch (const Error& error) {
    // This computer may be offline, or its credentials expired. SSH may work all the same.
    if (session_.run().life.parked && presence != Presence::kParked) throw;
    if (!session_.run().is_launched_here() && !was_connected_ && !error.may_pass()) throw;  // it has no other way in
    note_failure_to_ask(error, outage);
  }
  if (presence != Presence::kUp) handle_absence(presence, outage);
}

void Connection::handle_absence(Presence presence, Outage& outage) {
  if (session_.stage() == Stage::kPreparing) {
    if (!was_connected_ && !outage.last_words.empty()) throw ssh_never_answered(outage);
    throw Error(fmt::format("instance {} ended before the job had started", session_.machine_record().instance.id),
                "Launch it again.");
  }
  if (!outage.woke_machine && collect_from_store(session_, presence))
    throw Interrupted{Interrupted::Reason::kBeginAgain};
  if (presence == Presence::kGone) throw loss_of_machine(session_);
  const bool may_be_stale = outage.woke_machine && now() < outage.began_at + 15s;
  if (!may_be_stale) wake(outage);
}

// A guest never asks the cloud. Its holder's supervisor does, so there has to be one.
void Connection::look_after_holder() {
  const RunRecord& run = session_.run();
  if (!holder_) holder_.emplace(session_.ledger(), Words{run.holder.id}, Audience(), News::kRecords);
  const RunRecord holder = holder_->keep_going();
  if (holder.health.needs_credentials && !std::exchange(reported_holder_, true)) {
    session_.events().warn(fmt::format("The sweep's instance needs fresh {} credentials. With those: rrun attach {}",
                                       session_.traits().cloud, run.series_id));
  }
  if (holder.attempt.machine_was_taken || holder.attempt.number > run.holder.attempt) {
    session_.update([](RunRecord& changed) { changed.attempt.machine_was_taken = true; });
  } else if (holder.life.stage < Stage::kCollected) {
    return;
  }
  session_.set_has_remote_folder(false);
  if (session_.stage() == Stage::kPreparing) throw Interrupted{Interrupted::Reason::kHolderEnded};
  if (collect_from_store(session_, Presence::kGone)) throw Interrupted{Interrupted::Reason::kBeginAgain};
  if (is_known_only_elsewhere(holder.life.outcome))
    throw Interrupted{Interrupted::Reason::kMachineLost, holder.life.error, holder.life.outcome};
  throw machine_lost("the sweep's instance is gone");
}

bool Connection::try_to_open(Seconds patience) {
  answer_by_ = now() + patience;
  try {
    open(Patience::kLong);
    was_connected_ = true;
  } catch (const Error&) {
    session_.machine().transport(Patience::kShort)->close_kept_connection();  // which may have died unnoticed
  }
  answer_by_ = kNever;
  return link_.has_value();
}

// It matters only once SSH has failed too. After the start, a lost connection has been reported already.
void Connection::note_failure_to_ask(const Error& error, const Outage& outage) {
  if (outage.last_words.empty() || !error.may_pass()) return;
  if (session_.stage() > Stage::kPreparing && error.kind() != Error::Kind::kCredentials) return;
  session_.note_setback(Error(
      fmt::format("the machine does not answer, and {} cannot be asked why: {}", session_.traits().cloud, error.what()),
      error.cure(), error.kind()));
}

void Connection::wake(Outage& outage) {
  session_.record({LifecycleEvent::Kind::kParked});
  if (const RunRecord& run = session_.run(); !run.may_collect()) {
    throw NeedsUser("the run is parked, and only looking at it does not start its instance",
                    fmt::format("`rrun fetch {}` brings its output and results here.", run.root_id()));
  }
  if (std::exchange(outage.woke_machine, true)) {
    throw Error(
        fmt::format("the instance was started, but parked again before SSH answered; the results are on volume {}",
                    session_.machine_record().instance.volume),
        fmt::format("Check that this network allows SSH, then: rrun fetch {}", session_.run().id));
  }
  session_.machine().wake(purpose_of_waking());
  outage.began_at = now();
}

// Only a command that was given after the machine had parked may take it past its cap, or its idle time.
Purpose Connection::purpose_of_waking() {
  const RunRecord& run = session_.run();
  const bool is_resuming = run.requests.resume.is_pending() && !session_.cancel_requested();
  if (is_resuming && now() < run.requests.asked_for_at + run.job.boot_timeout) return Purpose::kWork;
  if (was_asked_for_since_power_off(run, session_.machine_record())) return Purpose::kCollect;
  if (run.kind == RunKind::kDev && !run.requests.fetch.is_pending() && !session_.cancel_requested()) {
    throw Error("the dev machine has parked while this computer was away, and may have changes that are not here",
                fmt::format("`rrun dev` or `rrun fetch {}` brings them back.", run.id));
  }
  return Purpose::kCollectWithinCap;
}

// For an earlier trial or stage, which shows that the host's name and keys are right.
bool Connection::has_reached_host_before() const {
  const RunRecord& run = session_.run();
  if (run.series_id.empty() || session_.traits().is_this_computer) return false;
  Ledger& ledger = session_.ledger();
  return std::ranges::any_of(ledger.ids_in_series(run.series_id), [&](const std::string& id) {
    return path_exists(ledger.home().run(id).upload_mark()) && ledger.run(id).job.on == run.job.on;
  });
}

// Once the job may have started there is no giving up, short of `rrun down`.
void Connection::give_up_if_hopeless(const Outage& outage) {
  // A site may lock an account whose login keeps failing.
  if (session_.traits().is_queued && session_.stage() > Stage::kPreparing &&
      contains(outage.last_words, "Permission denied"))
    throw NeedsUser(fmt::format("cannot log in to {} any more: {}", session_.job().on, outage.last_words),
                    session_.machine().advice_if_silent());
  if (session_.stage() != Stage::kPreparing) return;
  const Job& job = session_.job();
  if (!was_connected_ && !session_.traits().is_acquired) {
    throw Error(
        fmt::format("{}cannot connect to {}: {}", environment_value(carried::kController) ? "the controller " : "",
                    session_.machine_record().target, outage.last_words),
        session_.machine().advice_if_silent(),
        has_reached_host_before() ? Error::Kind::kPassing : Error::Kind::kLasting);
  }
  if (now() > outage.began_at + job.boot_timeout) throw ssh_never_answered(outage);
}

Error Connection::ssh_never_answered(const Outage& outage) const {
  return Error(fmt::format("SSH on the machine did not answer within the boot timeout of {}: {}",
                           format_duration(session_.job().boot_timeout), outage.last_words),
               session_.machine().advice_if_silent());
}

void Connection::drop(const wire::LinkLost& loss) {
  link_.reset();
  if (!std::exchange(reported_loss_, true)) {
    session_.events().note(
        fmt::format("No connection to the machine ({}); trying again", replace_all(loss.what(), "\n", " ")));
  }
}

wire::Report Connection::greet() {
  wire::Report report = with_link([this](AgentLink& link) { return link.ask<wire::Report>(session_.hello()); });
  take_note(report);
  return report;
}

wire::Report Connection::watch(const std::function<wire::Watch()>& request,
                               const std::function<void(std::string_view)>& take_stdout) {
  wire::Report report = with_link([&](AgentLink& link) {
    const wire::Watch watch = request();
    link.send(watch);
    const int bell = Bell::descriptor();
    std::optional<wire::Message> reply = bell < 0 ? link.receive() : link.receive_within(watch.patience + 1s, bell);
    if (!reply) link.send(wire::Alive{});
    for (reply = reply ? std::move(reply) : link.receive(); const auto* ahead = std::get_if<wire::Shown>(&*reply);
         reply = link.receive())
      take_stdout(ahead->bytes);
    return AgentLink::expect<wire::Report>(std::move(*reply));
  });
  take_note(report);
  return report;
}

void Connection::tell_once(const wire::Message& request, const std::function<void()>& meanwhile) {
  if (!link_) open(Patience::kLong);
  try {
    link_->send(request);
    if (meanwhile) meanwhile();
    link_->receive_a<wire::Done>();
  } catch (const Error&) {
    link_.reset();
    throw;
  }
}

}  // namespace rrun
