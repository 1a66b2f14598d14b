#include "supervise/session/connection.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/units.hpp"
#include "job/target.hpp"
#include "supervise/session/policy.hpp"
#include "supervise/session/stored_results.hpp"

namespace rrun {
namespace {

// An instance that outlives its deadline by this much, or a cancel, with no way in, is stopped from outside.
constexpr Seconds kUnreachableTooLong = 2min;

}  // namespace

struct Connection::Outage {
  Instant began_at = now();
  Instant next_look_at;
  bool woke_machine = false;
  std::string last_words;  // of ssh
};

void Connection::open(int attempt) {
  link_.emplace(session_.provider().transport(attempt), [this, checkpoint = session_.checkpoint()] {
    checkpoint();
    if (now() > answer_by_) throw wire::LinkLost("no answer");
  });
  try {
    if (!session_.provider().is_rented()) session_.set_holds_run(true);
    const auto report = link_->ask<wire::Report>(session_.hello());
    if (const auto at = report.powered_off_at) {
      session_.provider().amend_bill([&](Bill& bill) { bill.learn_end(now() - (report.clock - *at)); });
    }
  } catch (...) {
    link_.reset();
    throw;
  }
}

void Connection::connect() {
  Outage outage;
  Backoff backoff(200ms, session_.stage() == Stage::kPreparing ? 400ms : 4s);
  for (int attempt = 0;; ++attempt) {
    if (session_.provider().is_rented() && now() >= outage.next_look_at) look_into(outage);
    if (session_.run().is_guest()) look_after_holder();
    try {
      open(attempt);
      break;
    } catch (const wire::LinkLost& loss) {
      outage.last_words = loss.what();
      give_up_if_hopeless(outage);
      if (session_.stage() > Stage::kPreparing && !outage.woke_machine) drop(loss);
    }
    pause(backoff.next(), session_.checkpoint());
  }
  was_connected_ = true;
  session_.note_progress();
  if (session_.run().life.parked) session_.record({Fact::Kind::kReached});
  if (std::exchange(reported_loss_, false)) session_.events().note("Connected again");
}

// Asks the provider what has become of the machine.
void Connection::look_into(Outage& outage) {
  outage.next_look_at = now() + 3s;
  Provider& provider = session_.provider();
  const MachineRecord machine = session_.machine();
  Presence presence = Presence::kUp;
  try {
    presence = provider.observe();
    if (presence == Presence::kUp) session_.note_progress();
    if (presence != Presence::kGone &&
        (was_connected_ || session_.stage() > Stage::kPreparing || now() > outage.began_at + 30s)) {
      provider.mend_access();
    }
    const bool is_overdue = now() > machine.bill.power_off_by + kUnreachableTooLong;
    const bool is_unwanted = session_.cancel_requested() && !machine.instance.restarted;
    if (presence == Presence::kUp && (is_overdue || is_unwanted) && now() > outage.began_at + kUnreachableTooLong) {
      session_.events().warn("The instance cannot be reached, so it is being stopped from outside");
      provider.park();
    }
  } catch (const WrongAccount&) {
    throw;
  } catch (const Error& error) {
    // This computer may be offline, or its credentials expired. SSH may work all the same.
    if (session_.run().life.parked && presence != Presence::kParked) throw;
    note_failure_to_ask(error, outage);
  }
  if (presence != Presence::kUp) heed_absence(presence, outage);
}

void Connection::heed_absence(Presence presence, Outage& outage) {
  const MachineRecord machine = session_.machine();
  const bool was_taken = presence == Presence::kGone && session_.provider().was_taken_away();
  const bool is_forgotten = session_.provider().is_forgotten();
  if (session_.stage() == Stage::kPreparing && !(was_taken && !is_forgotten && session_.has_retries())) {
    if (!was_connected_ && !outage.last_words.empty()) throw ssh_never_answered(outage);
    throw Error(fmt::format("instance {} ended before the job had started", machine.instance.id), "Launch it again.");
  }
  if (!outage.woke_machine && collect_from_store(session_, presence)) throw CollectedFromStore();
  if (presence == Presence::kGone) {
    throw MachineLost(fmt::format("instance {} was {}", machine.instance.id,
                                  was_taken && !is_forgotten ? "taken away by AWS" : "terminated"),
                      "What was mirrored or fetched is kept.");
  }
  const bool may_be_stale = outage.woke_machine && now() < outage.began_at + 15s;
  if (!may_be_stale) wake(outage);
}

// A guest never asks the cloud. Its holder's supervisor does, so there has to be one.
void Connection::look_after_holder() {
  const RunRecord& run = session_.run();
  if (!holder_) holder_.emplace(session_.ledger(), Words{run.holder_id});
  const RunRecord holder = holder_->keep_going();
  if (holder.needs_credentials && !std::exchange(reported_holder_, true)) {
    session_.events().warn(
        fmt::format("The sweep's instance needs fresh AWS credentials. With those: rrun attach {}", run.series_id));
  }
  if (holder.machine_was_taken || holder.attempts > run.holder_attempt) {
    session_.update([](RunRecord& changed) { changed.machine_was_taken = true; });
  } else if (holder.life.stage < Stage::kCollected) {
    return;
  }
  session_.set_holds_run(false);
  if (session_.stage() == Stage::kPreparing) throw HolderEnded();
  if (collect_from_store(session_, Presence::kGone)) throw CollectedFromStore();
  throw MachineLost("the sweep's instance is gone", "What was mirrored or fetched is kept.");
}

bool Connection::try_to_open(Seconds patience) {
  answer_by_ = now() + patience;
  try {
    open(2);
    was_connected_ = true;
  } catch (const Error&) {
    session_.provider().transport(0).close_kept_connection();  // which may have died unnoticed
  }
  answer_by_ = kNever;
  return link_.has_value();
}

// It matters only once SSH has failed too. After the start, a lost connection has been reported already.
void Connection::note_failure_to_ask(const Error& error, const Outage& outage) {
  if (outage.last_words.empty() || !error.may_pass()) return;
  if (session_.stage() > Stage::kPreparing && error.kind() != Error::Kind::kCredentials) return;
  session_.note_setback(Error(fmt::format("the machine does not answer, and AWS cannot be asked why: {}", error.what()),
                              error.cure(), error.kind()));
}

void Connection::wake(Outage& outage) {
  session_.record({Fact::Kind::kParked});
  if (std::exchange(outage.woke_machine, true)) {
    throw Error(
        fmt::format("the instance was started, but parked again before SSH answered; the results are on volume {}",
                    session_.machine().instance.volume),
        fmt::format("Check that this network allows SSH, then: rrun fetch {}", session_.run().id));
  }
  session_.provider().wake(purpose_of_waking());
  outage.began_at = now();
}

// Only a command that was given after the machine had parked may take it past its cap, or its idle time.
Purpose Connection::purpose_of_waking() {
  const RunRecord& run = session_.run();
  if (run.resume.is_pending()) return Purpose::kWork;
  if (was_asked_for_since_power_off(run, session_.machine())) return Purpose::kCollect;
  if (run.kind == RunKind::kDev && !run.fetch.is_pending() && !session_.cancel_requested()) {
    throw Error("the dev machine has parked while this computer was away, and may have changes that are not here",
                fmt::format("`rrun dev` or `rrun fetch {}` brings them back.", run.id));
  }
  return Purpose::kCollectWithinCap;
}

// For an earlier trial or stage, which shows that the host's name and keys are right.
bool Connection::has_reached_host_before() const {
  const RunRecord& run = session_.run();
  if (run.series_id.empty() || run.job.on == "local") return false;
  Ledger& ledger = session_.ledger();
  return std::ranges::any_of(ledger.ids_in_series(run.series_id), [&](const std::string& id) {
    return path_exists(ledger.home().run(id).upload_mark()) && ledger.run(id).job.on == run.job.on;
  });
}

// Once the job may have started there is no giving up, short of `rrun down`.
void Connection::give_up_if_hopeless(const Outage& outage) {
  if (session_.stage() != Stage::kPreparing) return;
  const Job& job = session_.job();
  if (!was_connected_ && !is_ec2(job.on)) {
    throw Error(
        fmt::format("cannot connect to {}: {}", session_.machine().target, outage.last_words),
        "Check that ssh reaches it without asking anything: its host key must be known, and your key in an agent "
        "or in ~/.ssh/config.",
        has_reached_host_before() ? Error::Kind::kPassing : Error::Kind::kLasting);
  }
  if (now() > outage.began_at + job.boot_timeout) throw ssh_never_answered(outage);
}

Error Connection::ssh_never_answered(const Outage& outage) const {
  const std::string& tunnel = session_.job().aws.tunnel;
  const char* causes = tunnel == "ssm" ? "the instance's role lacks AmazonSSMManagedInstanceCore; the AMI has no SSM "
                                         "agent; the subnet has no way to SSM"
                       : tunnel == "eice"
                           ? "the endpoint's security group does not let SSH out, or the instance's does not let it in"
                           : "your network blocks port 22; SSH leaves by another public address than the security "
                             "group admits (--ssh-cidr)";
  return Error(fmt::format("SSH on the machine did not answer within the boot timeout of {}: {}",
                           format_duration(session_.job().boot_timeout), outage.last_words),
               fmt::format("Likely causes: {}; the AMI has another login name (--ssh-user) or no cloud-init.", causes));
}

void Connection::drop(const wire::LinkLost& loss) {
  link_.reset();
  if (!std::exchange(reported_loss_, true)) {
    session_.events().note(
        fmt::format("No connection to the machine ({}); trying again", replace_all(loss.what(), "\n", " ")));
  }
}

wire::Report Connection::greet() {
  return with_link([this](AgentLink& link) { return link.ask<wire::Report>(session_.hello()); });
}

void Connection::tell_once(const wire::Message& request) {
  if (!link_) open(2);
  try {
    link_->ask<wire::Done>(request);
  } catch (const Error&) {
    link_.reset();
    throw;
  }
}

}  // namespace rrun
