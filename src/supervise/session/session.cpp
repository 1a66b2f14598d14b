#include "supervise/session/session.hpp"

#include <algorithm>
#include "control/papers.hpp"

#include "base/files.hpp"
#include "job/budget.hpp"

namespace rrun {

Session::Session(Ledger& ledger, const std::string& run_id, Words notify)
    : ledger_(ledger),
      run_(ledger.run(run_id)),
      notify_(std::move(notify)),
      files_(ledger.home().run(run_id)),
      events_(files_) {
  open_own_machine();
}

void Session::open_own_machine() {
  machine_ = open_machine({ledger_, run_.id, cancel_check(), [this](const std::string& text) { events_.note(text); }});
}

void Session::set_has_remote_folder(bool holds) {
  if (machine_record().has_remote_folder == holds) return;
  ledger_.update_machine(run_.machine_id, [holds](MachineRecord& changed) { changed.has_remote_folder = holds; });
}

// A controller that is at work passes a cancel of the work on, and then ends with that.
bool Session::cancel_requested() const {
  const bool stands_for_work = run_.kind == RunKind::kController && stage() == Stage::kPreparing;
  return path_exists((stands_for_work ? ledger_.home().run(run_.series_id) : files_).cancel_request());
}

CancelCheck Session::cancel_check() {
  static constexpr Seconds kLongestSlowCall = 2min;
  return [this] {
    if (stage() != Stage::kPreparing || ignores_cancel_and_deadline_) return;
    if (cancel_requested()) throw Interrupted{Interrupted::Reason::kCancelled};
    if (std::exchange(awake_at_, now()) < now() - kLongestSlowCall) note_absence();

    if (now() > std::min(next_refresh_at_, start_by_)) {  // `rrun extend` may have allowed more
      next_refresh_at_ = now() + 500ms;
      refresh();
      if (run_.requests.extend.is_pending()) terms();
      const auto gave_up = [](const RunRecord& node) {
        return node.life.stage >= Stage::kCollected && !node.life.started_at;
      };
      if (job().nodes > 1 && std::ranges::any_of(all_nodes(), gave_up))
        throw Interrupted{Interrupted::Reason::kOtherNodeGaveUp};
    }
    if (now() > start_by_) throw Interrupted{Interrupted::Reason::kOutOfTime};
  };
}

void Session::note_setback(const Error& error) {
  const Problem problem{mask_tokens(error.what()), error.cure()};
  const bool needs_credentials = error.kind() == Error::Kind::kCredentials;
  note_absence();
  if (std::exchange(last_setback_, problem.message) != problem.message) {
    const std::string& id = run_.series_id.empty() ? run_.visible_id() : run_.series_id;
    events_.warn(fmt::format(
        "Waiting, and trying again: {}\n{}", problem.message,
        needs_credentials
            ? fmt::format("{} If you put new keys in environment variables, pass them on with: rrun attach {}",
                          problem.cure, id)
            : problem.cure));
  }
  update([&](RunRecord& run) {
    run.health.setback = problem;
    run.health.needs_credentials = needs_credentials;
  });
}

void Session::note_progress() {
  if (!run_.health.setback && !run_.health.needs_credentials) return;
  update([](RunRecord& run) {
    run.health.setback = {};
    run.health.needs_credentials = false;
  });
}

wire::Terms Session::terms() {
  wire::Terms terms{
      .grace = job().grace,
      // A holder has to outlast its guests, so only the budget ends it.
      .max_time = run_.kind == RunKind::kHolder ? kForever : job().limits.max_time - run_.attempt.ran_before,
      .idle_timeout = job().idle_timeout,
      .may_install = traits().may_install,
      .spot = job().cloud.spot || (traits().is_container && machine_record().plan.spot),
      .client_notifies = !notify_.empty(),
      .is_queued = traits().is_queued,
      .has_typist = traits().is_queued && job().interactive,
      .in_pod = traits().is_container};
  if (run_.is_guest()) {
    const MachineRecord held = ledger_.machine(run_.holder.id);
    terms.stop_within = held.budget_from + budget_of(ledger_.run(run_.holder.id), held).stop_by - now();
  }
  if (!has_own_machine(run_)) return terms;
  const MachineRecord rented = machine_record();
  terms.guarded = true;
  terms.boot_timeout = job().boot_timeout;
  if (rented.instance.started_for_collection) {
    terms.hold = job().boot_timeout;
    terms.start_within = terms.power_off_within = rented.bill.power_off_by - now();
    return terms;
  }
  const Budget budget = budget_of(run_, rented);
  const Instant launched_at = rented.instance.launch_asked_at ? rented.budget_from : now();
  start_by_ = launched_at + budget.start_by;
  terms.hold = job().hold;
  terms.start_within = start_by_ - now();
  terms.stop_within = launched_at + budget.stop_by - now();
  terms.power_off_within = launched_at + budget.power_off_by - now();
  return terms;
}

void Session::note_deadline(const wire::Terms& terms) {
  machine().amend_bill([at = now() + terms.power_off_within](Bill& bill) { bill.power_off_by = at; });
  machine().renew_deadline();
}

std::string Session::name_as_collector() const {
  return run_.sharing.computer.empty() ? "its launcher " + run_.id : run_.sharing.computer;  // format 1 has no names
}

wire::CollectorWish Session::wish_to_collect() {
  return {run_.may_collect() && traits().is_acquired ? name_as_collector() : "", run_.is_launched_here(), false,
          machine_record().instance.started_for_collection};
}

wire::Hello Session::hello_with_terms() {
  wire::Hello hello{run_.id, terms(), run_.reuse.workspace, run_.attempt.number};
  if (!run_.life.started_at && run_.attempt.number == 1) hello.takes_over = machine_record().keep.previous_run_id;
  hello.revision = run_.sharing.revision;
  hello.wish = wish_to_collect();
  return hello;
}

wire::Hello Session::hello() {
  if (run_.is_launched_here() || machine_record().instance.started_for_collection) {
    wire::Hello hello = hello_with_terms();
    // If it is on after that, another computer has started it to collect from it.
    hello.keeps_terms = stage() > Stage::kPreparing && hello.terms->power_off_within <= 0s;
    return hello;
  }
  if (!run_.may_collect()) return {run_.id};  // which does not even keep the machine on
  wire::CollectorWish wish = wish_to_collect();
  return {.run_id = run_.id, .terms = wire::Terms(), .keeps_terms = true, .wish = std::move(wish)};
}

wire::Hello Session::with_papers(wire::Hello hello) {
  if (hello.terms && !hello.keeps_terms && traits().is_acquired && !machine_record().instance.started_for_collection)
    hello.bytes = papers_of(ledger_, run_.id);
  return hello;
}

bool Session::read_papers(AgentLink& link, int revision) {
  const Words papers = link.ask<wire::Papers>(wire::AskPapers{}).all;
  learn_from_papers(ledger_, run_.id, papers, revision);
  refresh();
  if (run_.sharing.revision < revision) update([&](RunRecord& run) { run.sharing.revision = revision; });
  open_own_machine();
  return !papers.empty();
}

bool Session::is_cut_short() {
  const Records payer = ledger_.records(run_.is_guest() ? run_.holder.id : run_.id);
  return payer.machine.plan.ends_at < kNever && budget_of(payer.run, payer.machine).is_cut_short;
}

}  // namespace rrun
