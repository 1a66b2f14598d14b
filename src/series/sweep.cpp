#include "series/sweep.hpp"

#include <algorithm>

#include "preflight/preflight.hpp"
#include "series/holders.hpp"
#include "series/referee.hpp"
#include "transport/agent_link.hpp"

namespace rrun {
namespace {

// Slurm's default MaxArraySize allows no more.
constexpr std::size_t kLargestArray = 1000;

class Dispatcher {
 public:
  Dispatcher(ActiveRuns& active, const std::string& stage) : active_(active), trials_(active, stage) {}

  void run() {
    for (;; active_.rest()) {
      for (const RunRecord& ended : active_.refresh()) note_end(ended);
      if (active_.is_cancelled()) trials_.skip_pending([](const Trial&) { return true; }, Outcome::kCancelled, {});
      if (active_.is_taken_elsewhere()) {
        trials_.skip_pending([](const Trial&) { return true; }, Outcome::kFailed,
                             {"it was not started, as another computer has collected the sweep"});
      }
      if (active_.troubles_in_a_row() >= kMostTroublesInARow)
        trials_.pending.clear();  // the ledger keeps them for the next try
      referee_.poll();
      holders_.dismiss_unneeded();
      while (active_.troubles_in_a_row() < kMostTroublesInARow && start_one()) continue;
      if (!can_go_on()) return active_.throw_if_troubled();
    }
  }

 private:
  [[nodiscard]] bool can_go_on() const {
    const auto holds_stalled_job = [this](const RunRecord& holder) {
      return std::ranges::any_of(active_.stalled(), [&](const RunRecord& run) {
        return run.holder.id == holder.id && may_still_be_at_work(run);
      });
    };
    return !std::ranges::all_of(active_.live(), holds_stalled_job) || active_.has_resting() ||
           (!trials_.pending.empty() && !active_.is_troubled());
  }

  void note_end(const RunRecord& run) {
    if (run.life.stage < Stage::kReleased) {
      if (!may_still_be_at_work(run)) trials_.running.erase(run.id);
      return;
    }
    if (run.kind == RunKind::kHolder) return holders_.note_end(run, has_started_on_.contains(run.id));
    const auto trial = trials_.running.extract(run.id);
    if (!trial) return;
    if (run.attempt.may_be_repeated) return trials_.pending.push_front(trial.mapped());
    if (run.life.started_at || run.is_guest()) has_started_on_.insert(run.is_guest() ? run.holder.id : run.job.on);
    const Member member = trials_.member_of(trial.mapped());
    referee_.note_end(member);
    const std::string line =
        fmt::format("{} ({}): {}", member.stage.empty() ? fmt::format("Trial {}", member.number) : member.name,
                    printable(join(member.params, " ")), state_name(run.life));
    if (run.life.was_stopped_early()) return active_.events().note(line + ", as " + run.life.why_behind);
    if (run.life.outcome == Outcome::kSucceeded || run.life.outcome == Outcome::kCancelled)
      return active_.events().note(line);
    active_.events().warn(
        fmt::format("{}{}. See: rrun logs {}", line, run.life.error ? ": " + run.life.error.message : "", run.id));
  }

  // The first trial on a machine goes ahead alone, so that the others find files and image there.
  bool is_warming_up(const std::string& place) {
    bool has_trials = false;
    for (const RunRecord& run : active_.live()) {
      if ((run.is_guest() ? run.holder.id : run.job.on) != place || run.kind == RunKind::kHolder) continue;
      has_trials = true;
      if (run.life.started_at) has_started_on_.insert(place);
    }
    return has_trials && !has_started_on_.contains(place);
  }

  // The first trial that is for a scheduler, with all that can share its files, its environment and its array.
  bool submit_alike() {
    const auto first = std::ranges::find_if(trials_.pending, [](const Trial& trial) { return trial.traits.is_queued; });
    if (first == trials_.pending.end() || active_.is_submitting()) return false;
    const std::string kind = first->array_key;
    const std::size_t to_come = trials_.pending.size() + trials_.running.size();
    std::vector<std::pair<LaunchPlan, Member>> members;
    std::map<std::string, Trial> taken;
    for (auto trial = first; trial != trials_.pending.end() && members.size() < kLargestArray;) {
      if (trial->array_key != kind) {
        ++trial;
        continue;
      }
      const Member member = trials_.member_of(*trial);
      LaunchPlan& plan = members.emplace_back(active_.plan_for(member), member).first;
      if (member.stage.empty())
        plan.run.queue.series_ends_with = jobs_to_notify_after_ = std::max(jobs_to_notify_after_, to_come);
      taken[plan.run.id] = *trial;
      trial = trials_.pending.erase(trial);
    }
    active_.submit(std::move(members));
    trials_.running.merge(taken);
    return true;
  }

  // Only the first of each kind is looked at, so that a long queue costs nothing, and large trials are not starved.
  bool start_one() {
    if (submit_alike()) return true;
    std::set<std::string> seen;
    for (auto trial = trials_.pending.begin(); trial != trials_.pending.end(); ++trial) {
      if (trial->traits.is_queued || !seen.insert(trial->reuse_key).second) continue;
      if (holders_.skip_if_given_up(trial->reuse_key)) return true;
      if (try_to_start(*trial)) {
        trials_.pending.erase(trial);
        return true;
      }
      if (trial->is_guest && holders_.hire(*trial)) return true;
    }
    return false;
  }

  // True also if it cannot be started as things are, and is left for the next try.
  bool try_to_start(const Trial& trial) try {
    return trial.is_guest ? start_as_guest(trial) : start_alone(trial);
  } catch (const Error& error) {
    if (error.may_pass()) throw;
    active_.note_trouble(fmt::format("trial-{}", trial.number), error);
    return true;
  }

  bool start_as_guest(const Trial& trial) {
    for (const RunRecord& holder : holders_.live(trial.reuse_key)) {
      const MachineRecord held = ledger_.machine(holder.machine_id);
      const double share = share_of(trial.devices, held.plan.devices);
      if (!holders_.has_room(holder, held, share) || is_warming_up(holder.id)) continue;
      Member member = trials_.member_of(trial);
      LaunchPlan plan = active_.plan_for(member);
      plan.machine.plan = held.plan;
      plan.run.reuse.workspace = active_.series().id;
      plan.run.holder = {holder.id, holder.attempt.number, share};
      active_.start(plan, &member);
      trials_.running[plan.run.id] = trial;
      return true;
    }
    return false;
  }

  bool has_room_on_host(const Trial& trial) {
    if (trials_.may_take_another_machine()) return true;
    if (trials_.parallel > 0 || trial.traits.is_acquired || trial.devices.value_or(0) == 0) return false;
    if (!devices_of_host_.contains(trial.on)) devices_of_host_[trial.on] = count_devices(trials_.member_of(trial).job);
    double load = share_of(trial.devices, devices_of_host_[trial.on]);
    for (const auto& [id, other] : trials_.running)
      load += other.on == trial.on ? share_of(other.devices, devices_of_host_[trial.on]) : 1;
    return load <= 1.001;
  }

  int count_devices(const Job& job) try {
    LaunchPlan plan = plan_run(job);
    plan_machine(plan, ledger_.home(), {});
    AgentLink link(*transport_to(ledger_, plan.machine), {});
    return static_cast<int>(link.survey(survey_for(job, plan.payload.variables)).host.inventory.devices.size());
  } catch (const Error&) {
    return 0;  // the trial will say what is wrong
  }

  bool start_alone(const Trial& trial) {
    if (!has_room_on_host(trial) || (!trial.traits.is_acquired && is_warming_up(trial.on))) return false;
    Member member = trials_.member_of(trial);
    LaunchPlan plan = active_.plan_for(member);
    if (!trial.traits.is_acquired) plan.run.reuse.workspace = active_.series().id;
    if (const auto left = trial.traits.bills ? active_.money_left() : std::nullopt)
      plan.run.job.limits.max_cost = *left / holders_.machines_to_come(trial.reuse_key, 0);
    if (active_.start_within_cap(plan, member)) trials_.running[plan.run.id] = trial;
    return true;
  }

  ActiveRuns& active_;
  Ledger& ledger_ = active_.ledger();
  Trials trials_;
  Holders holders_{active_, trials_};
  Referee referee_{active_, trials_};
  std::set<std::string> has_started_on_;  // holders and hosts
  std::map<std::string, int> devices_of_host_;
  std::size_t jobs_to_notify_after_ = 0;
};

}  // namespace

void run_trials(ActiveRuns& active, const std::string& stage) { Dispatcher(active, stage).run(); }

}  // namespace rrun
