#include "relay/homecoming.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "control/carrying.hpp"
#include "control/visiting.hpp"
#include "ledger/events.hpp"
#include "sync/snapshot.hpp"
#include "target/registry.hpp"

namespace rrun::relay {
namespace {

using enum LifecycleEvent::Kind;

bool has_arrived_whole(const RunRecord& copy) {
  const ControllerLink& link = copy.controller;
  return link.life.stage >= Stage::kCollected && !link.digest.empty() && !link.lacks_results();
}

Problem why_it_ended(const Ledger& ledger, const RunRecord& controller) {
  const Problem& error = controller.life.error;
  const std::string last_words = last_lines(read_end_of(ledger.home().run(controller.id).stderr_log(), kMiB), 3);
  const std::string message =
      fmt::format("the controller on {} {}: {}", controller.job.on,
                  controller.life.started_at ? "has ended" : "did not start", error ? error.message : last_words);
  return {message, error.cure};
}

class Homecoming {
 public:
  Homecoming(Ledger& ledger, const RunRecord& controller)
      : ledger_(ledger),
        controller_(controller),
        root_(ledger.run(controller.series_id)),
        copies_(
            those_of(ledger.unsettled_parts(root_.id), [](const RunRecord& run) { return run.controller.is_there; })) {}

  // Its last records are here, so all goes on as it would have there.
  void go_on() {
    for (const RunRecord& copy : copies_) {
      if (copy.controller.life.stage < Stage::kCollected) restore_snapshot(copy);
    }
    bring_all([](RunRecord& run) {
      if (run.sharing.standing == Standing::kVisitor) run.sharing.standing = Standing::kHeir;
    });
    if (has_all_here(root_)) return;
    EventLog(ledger_.home().run(root_.id))
        .warn("This computer takes over, as " + why_it_ended(ledger_, controller_).message);
  }

  void give_up_before_start() {
    const bool was_cancelled = controller_.life.outcome == Outcome::kCancelled;
    const LifecycleEvent end{kAborted, was_cancelled ? Outcome::kCancelled : Outcome::kFailed,
                             was_cancelled ? Problem() : why_it_ended(ledger_, controller_)};
    bring_all([&](RunRecord& run) { settle(run, end); }, end);
  }

  void leave_to_other_computer() {
    const LifecycleEvent end{kMachineLost, controller_.life.outcome, controller_.life.error};
    bring_all([&](RunRecord& run) { settle(run, end); }, end);
  }

  // Its disk is gone, and the copies are old. What it had launched is found by its tags.
  void salvage(const CancelCheck& cancel_check) {
    const std::vector<FoundMachine> found = find_its_machines(cancel_check);
    for (const FoundMachine& machine : found) {
      const std::string id = run_id_of(machine);
      if (ledger_.has_run(id) && ledger_.machine(id).instance.id == machine.instance.id) continue;
      std::erase_if(copies_, [&](const RunRecord& copy) { return copy.id == id; });
      adopted_.push_back(machine);
    }
    const bool was_discarded = controller_.life.outcome == Outcome::kCancelled;
    const LifecycleEvent loss{
        was_discarded ? kDiscarded : kMachineLost,
        Outcome::kLost,
        {"the controller is gone, with the results that it had collected", "What was mirrored or fetched is kept."}};
    bring_all([&](RunRecord& run) {
      if (has_all_here(run)) return;
      run.sharing.standing = Standing::kHeir;
      const bool may_be_there = !has_own_machine(run) || has(found, run.id, run_id_of);
      const bool is_lost = !run.is_series() && (run.life.stage >= Stage::kCollected || !may_be_there);
      run.life.stage =
          std::clamp(run.life.stage, run.is_series() ? Stage::kRunning : Stage::kStarting, Stage::kRunning);
      if (is_lost) run.life = after(run.life, loss);
    });
  }

 private:
  [[nodiscard]] bool has_all_here(const RunRecord& copy) const {
    return has_arrived_whole(copy) && (!copy.is_series() || std::ranges::all_of(copies_, has_arrived_whole));
  }

  void restore_snapshot(const RunRecord& copy) {
    const std::optional<Member> member = ledger_.member(root_.id, copy.member_number);
    const fs::path launched = ledger_.home().run(root_.id).snapshot() / (member ? member->snapshot : "");
    const fs::path own = ledger_.home().run(copy.id).snapshot();
    if (copy.id == root_.id || path_exists(own) || !root_.is_launched_here()) return;
    if (copy.kind == RunKind::kHolder) return Snapshot::capture({}, {}, own, {});
    Snapshot::duplicate(launched, own);
  }

  std::vector<FoundMachine> find_its_machines(const CancelCheck& cancel_check) {
    std::vector<Job> jobs = {root_.job};
    for_each_member(ledger_, root_.id, [&](const Member& member) { jobs.push_back(member.job); });
    SearchScope scope{.profile = root_.job.cloud.profile};
    std::erase_if(jobs, [](const Job& job) { return !traits_of(job).is_acquired; });
    for (const Job& job : jobs) append(scope.also_regions, split(job.cloud.region, ','));
    const Discovery discovery = jobs.empty() ? Discovery() : discover_with_ledger(ledger_, scope, cancel_check);
    for (const Problem& problem : discovery.problems) throw Error(problem.message, problem.cure, Error::Kind::kPassing);
    std::vector<FoundMachine> found = those_of(discovery.machines, [this](const FoundMachine& machine) {
      return machine.controller_id == controller_.id && !machine.instance.is_ended();
    });
    for (FoundMachine& machine : found)  // now, since the ledger must not wait for a cloud
      machine.reconstruct = [records = machine.reconstruct(cancel_check)](const CancelCheck&) { return records; };
    return found;
  }

  // Nothing is left for this computer to do.
  void settle(RunRecord& run, const LifecycleEvent& end) {
    if (!has_all_here(run)) {
      run.life.stage = end.kind == kAborted ? Stage::kPreparing : Stage::kRunning;
      run.life = after(after(run.life, end), {kReleased});
    }
    run.controller.life.stage = run.life.stage = Stage::kSettled;
    ledger_.update_machine(run.machine_id, [](MachineRecord& machine) { machine.bill.find_off(std::nullopt, true); });
  }

  // With an `end`, that is also what becomes of the members that were yet to start.
  void bring_all(const std::function<void(RunRecord&)>& change, const std::optional<LifecycleEvent>& end = {}) {
    ledger_.atomically([&] {
      for (const RunRecord& copy : copies_) ledger_.update_run(copy.id, [&](RunRecord& run) { bring(run, change); });
      for (const FoundMachine& machine : adopted_) {
        ledger_.update_run(adopt(ledger_, machine, {}), [](RunRecord& run) { run.sharing.standing = Standing::kHeir; });
      }
      for_each_member(ledger_, root_.id, [&](Member& member) {
        if (!end || member.state != Member::State::kPending) return;
        member.state = Member::State::kSkipped;
        member.skipped_as = end->outcome;
        member.why_skipped = end->error;
        ledger_.put_member(root_.id, member);
      });
    });
    if (!root_.is_series() && ledger_.run(root_.id).life.stage >= Stage::kReleased)
      remove_tree(ledger_.home().run(root_.id).snapshot());
  }

  void bring(RunRecord& run, const std::function<void(RunRecord&)>& change) {
    if (run.controller.life.created_at != Instant()) run.life = run.controller.life;
    run.health = {};
    run.requests.asked_for_at = controller_.requests.asked_for_at;
    change(run);
    run.controller.is_there = false;
    if (run.is_series()) run.job.limits.for_controller = 0;  // its bill counts among those of the series
    // Its clean-up waits for that of the controller.
    if (run.id == root_.id) run.life.stage = std::min(run.life.stage, Stage::kReleased);
    if (has_own_machine(run) && run.controller.life.stage != Stage::kSettled)
      make_private_folder(ledger_.home().machine(ledger_.machine(run.machine_id).shared_id()));
  }

  Ledger& ledger_;
  const RunRecord& controller_;
  RunRecord root_;
  std::vector<RunRecord> copies_;
  std::vector<FoundMachine> adopted_;
};

}  // namespace

void bring_home(Ledger& ledger, const RunRecord& controller, const CancelCheck& cancel_check) {
  const ControllerLink link = ledger.run(controller.series_id).controller;
  if (!link.is_there || link.id != controller.id) return;
  Homecoming homecoming(ledger, controller);
  if (is_known_only_elsewhere(controller.life.outcome)) return homecoming.leave_to_other_computer();
  if (controller.life.results_lost) return homecoming.salvage(cancel_check);
  link.digest.empty() ? homecoming.give_up_before_start() : homecoming.go_on();
}

}  // namespace rrun::relay
