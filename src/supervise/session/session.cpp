#include "supervise/session/session.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "job/budget.hpp"
#include "job/payload.hpp"
#include "job/target.hpp"

namespace rrun {

namespace {

constexpr Seconds kLongestSlowCall = 2min;

}  // namespace

Session::Session(Ledger& ledger, const std::string& run_id)
    : ledger_(ledger),
      run_(ledger.run(run_id)),
      files_(ledger.home().run(run_id)),
      events_(files_),
      provider_(
          make_provider({ledger, run_id, checkpoint(), [this](const std::string& text) { events_.note(text); }})) {}

void Session::set_holds_run(bool holds) {
  if (machine().holds_run == holds) return;
  ledger_.update_machine(run_.machine_id, [holds](MachineRecord& changed) { changed.holds_run = holds; });
}

std::vector<RunRecord> Session::all_nodes() { return ledger_.nodes(run_.visible_id()); }

bool Session::cancel_requested() const { return path_exists(files_.cancel_request()); }

Checkpoint Session::checkpoint() {
  return [this] {
    if (stage() != Stage::kPreparing || is_giving_up_) return;
    if (cancel_requested()) throw Cancelled();
    if (std::exchange(awake_at_, now()) < now() - kLongestSlowCall) note_absence();

    if (now() > std::min(next_refresh_at_, start_by_)) {  // `rrun extend` may have allowed more
      next_refresh_at_ = now() + 500ms;
      refresh();
      if (run_.extend.is_pending()) terms();
      const auto gave_up = [](const RunRecord& node) {
        return node.life.stage >= Stage::kCollected && !node.life.started_at;
      };
      if (job().nodes > 1 && std::ranges::any_of(all_nodes(), gave_up)) throw OtherNodeGaveUp();
    }
    if (now() > start_by_) throw OutOfTime();
  };
}

void Session::note_setback(const Error& error) {
  const Problem problem{mask_tokens(error.what()), error.cure()};
  const bool needs_credentials = error.kind() == Error::Kind::kCredentials;
  note_absence();
  if (std::exchange(last_setback_, problem.message) != problem.message) {
    const std::string& id = run_.series_id.empty() ? run_.visible_id() : run_.series_id;
    events_.warn(fmt::format("Waiting, and trying again: {}\n{}", problem.message,
                             needs_credentials
                                 ? fmt::format("{} If the new keys are in variables: rrun attach {}", problem.cure, id)
                                 : problem.cure));
  }
  update([&](RunRecord& run) {
    run.setback = problem;
    run.needs_credentials = needs_credentials;
  });
}

void Session::note_progress() {
  if (!run_.setback && !run_.needs_credentials) return;
  update([](RunRecord& run) {
    run.setback = {};
    run.needs_credentials = false;
  });
}

wire::Terms Session::terms() {
  wire::Terms terms{.grace = job().grace,
                    // A holder has to outlast its guests, so only the budget ends it.
                    .max_time = run_.kind == RunKind::kHolder ? kForever : job().limits.max_time - run_.ran_before,
                    .idle_timeout = job().idle_timeout,
                    .on_ec2 = is_ec2(job().on),
                    .spot = job().aws.spot};
  if (run_.is_guest()) {
    const MachineRecord held = ledger_.machine(run_.holder_id);
    terms.stop_within = held.budget_from + budget_of(ledger_.run(run_.holder_id), held).stop_by - now();
  }
  if (!provider_->is_rented()) return terms;
  const MachineRecord rented = machine();
  terms.guarded = true;
  terms.boot_timeout = job().boot_timeout;
  if (rented.instance.restarted) {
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

wire::Hello Session::hello() {
  wire::Hello hello{run_.id, terms(), run_.workspace, run_.attempts};
  if (!run_.life.started_at && run_.attempts == 1) hello.takes_over = machine().taken_from;
  return hello;
}

}  // namespace rrun
