#include "series/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <list>
#include <set>

#include "base/units.hpp"
#include "control/kept_machines.hpp"
#include "control/requests.hpp"
#include "ledger/nodes.hpp"
#include "series/series_plan.hpp"
#include "transport/agent_link.hpp"
#include "transport/transport.hpp"

namespace rrun {
namespace {

// Below this, a client that is there would have no time to say so.
constexpr Seconds kLeastHold = 15s;
constexpr Seconds kTimeAroundTrial = 30min;
// Then the cause is one that every further trial would meet, such as a full disk.
constexpr int kMostTroublesInARow = 3;

struct Trial {
  int number = 0;
  std::string reuse_key;
  std::string on;
  std::optional<int> devices;
  Traits traits;
  bool is_guest = false;
};

Trial trial_of(const Member& member) {
  const Traits& traits = traits_of(member.job);
  return {member.number, reuse_key_of(member.job),
          member.job.on, member.job.devices,
          traits,        traits.is_acquired && member.job.nodes == 1};
}

// How much of a machine with `present` devices a trial takes. One that names no number takes it all.
double share_of(std::optional<int> devices, int present) {
  return devices > 0 && present > 0 ? std::min(1.0, static_cast<double>(*devices) / present) : 1;
}

// Of a run that has stalled.
bool may_still_be_at_work(const RunRecord& run) {
  return !run.life.parked && !run.attempt.machine_was_taken && run.life.stage > Stage::kPreparing &&
         !(run.is_guest() && run.life.stage >= Stage::kEnded);
}

class Dispatcher {
 public:
  explicit Dispatcher(ActiveRuns& active) : active_(active), ledger_(active.ledger()) {
    for_each_member(ledger_, active.series().id, [this](const Member& member) {
      const bool is_launched = member.state == Member::State::kLaunched;
      if (is_launched && active_.is_live(member.run_id)) {
        running_[member.run_id] = trial_of(member);
      } else if (member.state == Member::State::kPending ||
                 (is_launched && ledger_.run(member.run_id).attempt.may_be_repeated)) {
        pending_.push_back(trial_of(member));
      }
    });
  }

  void run() {
    for (;; active_.rest()) {
      for (const RunRecord& ended : active_.refresh()) note_end(ended);
      if (active_.is_cancelled()) skip_pending([](const Trial&) { return true; }, Outcome::kCancelled, {});
      if (active_.troubles_in_a_row() >= kMostTroublesInARow)
        pending_.clear();  // the ledger keeps them for the next try
      dismiss_unneeded_holders();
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
    return !std::ranges::all_of(active_.live(), holds_stalled_job) || (!pending_.empty() && !active_.is_troubled());
  }

  // All that take up a machine, or a part of one.
  [[nodiscard]] std::vector<const RunRecord*> occupants() const {
    std::vector<const RunRecord*> runs;
    for (const RunRecord& run : active_.live()) runs.push_back(&run);
    for (const RunRecord& run : active_.stalled()) {
      if (may_still_be_at_work(run)) runs.push_back(&run);
    }
    return runs;
  }

  [[nodiscard]] int most_at_once() const { return std::max(active_.series().series.parallel, 1); }

  void note_end(const RunRecord& run) {
    if (run.life.stage < Stage::kReleased) {
      if (!may_still_be_at_work(run)) running_.erase(run.id);
      return;
    }
    if (run.kind == RunKind::kHolder) return note_end_of_holder(run);
    const auto trial = running_.extract(run.id);
    if (!trial) return;
    if (run.attempt.may_be_repeated) return pending_.push_front(trial.mapped());
    if (run.life.started_at || run.is_guest()) has_started_on_.insert(run.is_guest() ? run.holder.id : run.job.on);
    const Member member = ledger_.member(active_.series().id, trial.mapped().number).value();
    const std::string line =
        fmt::format("Trial {} ({}): {}", member.number, printable(join(member.params, " ")), state_name(run.life));
    if (run.life.outcome == Outcome::kSucceeded || run.life.outcome == Outcome::kCancelled)
      return active_.events().note(line);
    active_.events().warn(
        fmt::format("{}{}. See: rrun logs {}", line, run.life.error ? ": " + run.life.error.message : "", run.id));
  }

  // A machine that did no work is not replaced, or a sweep could pay for one after another without end.
  void note_end_of_holder(const RunRecord& holder) {
    out_of_money_.clear();
    const bool was_of_use = has_started_on_.contains(holder.id) || holder.attempt.may_be_repeated ||
                            dismissed_.contains(holder.id) || !launched_here_.contains(holder.id);
    if (was_of_use) return;
    const Problem why = holder.life.error ? holder.life.error : Problem{"its instance ended before it could start"};
    given_up_[reuse_key_of(holder.job)] = {holder.life.outcome == Outcome::kLimit ? Outcome::kLimit : Outcome::kFailed,
                                           why};
    active_.events().warn(fmt::format("{}\n{}", why.message, why.cure));
  }

  void skip_pending(const std::function<bool(const Trial&)>& is_meant, Outcome outcome, const Problem& why) {
    ledger_.atomically([&] {
      std::erase_if(pending_, [&](const Trial& trial) {
        if (!is_meant(trial)) return false;
        Member member = ledger_.member(active_.series().id, trial.number).value();
        active_.skip(member, outcome, why);
        return true;
      });
    });
  }

  [[nodiscard]] std::vector<RunRecord> holders(const std::string& reuse_key = {}) const {
    std::vector<RunRecord> found = active_.live();
    std::erase_if(found, [&](const RunRecord& run) {
      return run.kind != RunKind::kHolder || (!reuse_key.empty() && reuse_key_of(run.job) != reuse_key);
    });
    return found;
  }

  [[nodiscard]] double load_of(const RunRecord& holder) const {
    double load = 0;
    for (const RunRecord* run : occupants()) load += run->holder.id == holder.id ? run->holder.share : 0;
    return load;
  }

  [[nodiscard]] int machines_in_use() const {
    return static_cast<int>(std::ranges::count_if(occupants(), [](const RunRecord* run) { return !run->is_guest(); }));
  }

  void dismiss_unneeded_holders() {
    for (const RunRecord& holder : holders()) {
      const bool has_work =
          load_of(holder) > 0 || std::ranges::count(pending_, reuse_key_of(holder.job), &Trial::reuse_key) > 0;
      if (!has_work && dismissed_.insert(holder.id).second) request_cancel(ledger_.home(), {holder.id});
    }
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

  // Only the first of each kind is looked at, so that a long queue costs nothing, and large trials are not starved.
  bool start_one() {
    std::set<std::string> seen;
    for (auto trial = pending_.begin(); trial != pending_.end(); ++trial) {
      if (!seen.insert(trial->reuse_key).second) continue;
      if (given_up_.contains(trial->reuse_key) && holders(trial->reuse_key).empty()) {
        const std::string reuse_key = trial->reuse_key;
        skip_pending([&](const Trial& each) { return each.reuse_key == reuse_key; }, given_up_[reuse_key].first,
                     given_up_[reuse_key].second);
        return true;
      }
      if (try_to_start(*trial)) {
        pending_.erase(trial);
        return true;
      }
      if (trial->is_guest && hire_holder(*trial)) return true;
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
    for (const RunRecord& holder : holders(trial.reuse_key)) {
      const MachineRecord held = ledger_.machine(holder.machine_id);
      const double share = share_of(trial.devices, held.plan.devices);
      const bool is_working = holder.life.stage == Stage::kRunning && !holder.life.parked &&
                              !holder.attempt.machine_was_taken && !held.instance.started_for_collection &&
                              !dismissed_.contains(holder.id);
      const bool has_time = is_working && now() + 1s < held.budget_from + budget_of(holder, held).stop_by;
      if (!has_time || is_warming_up(holder.id) || load_of(holder) + share > 1.001) continue;
      Member member = ledger_.member(active_.series().id, trial.number).value();
      LaunchPlan plan = active_.plan_for(member);
      plan.machine.plan = held.plan;
      plan.run.reuse.workspace = active_.series().id;
      plan.run.holder.id = holder.id;
      plan.run.holder.attempt = holder.attempt.number;
      plan.run.holder.share = share;
      active_.start(plan, &member);
      running_[plan.run.id] = trial;
      return true;
    }
    return false;
  }

  bool has_room_on_host(const Trial& trial) {
    if (machines_in_use() < most_at_once()) return true;
    if (active_.series().series.parallel > 0 || trial.traits.is_acquired || trial.devices.value_or(0) == 0)
      return false;
    if (!devices_of_host_.contains(trial.on))
      devices_of_host_[trial.on] = count_devices(ledger_.member(active_.series().id, trial.number).value().job);
    double load = share_of(trial.devices, devices_of_host_[trial.on]);
    for (const auto& [id, other] : running_)
      load += other.on == trial.on ? share_of(other.devices, devices_of_host_[trial.on]) : 1;
    return load <= 1.001;
  }

  int count_devices(const Job& job) try {
    LaunchPlan plan = plan_run(job);
    plan_machine(plan, ledger_.home(), {});
    AgentLink link(*transport_to(ledger_, plan.machine), {});
    return static_cast<int>(link.survey({}).host.inventory.devices.size());
  } catch (const Error&) {
    return 0;  // the trial will say what is wrong
  }

  bool start_alone(const Trial& trial) {
    if (!has_room_on_host(trial) || (!trial.traits.is_acquired && is_warming_up(trial.on))) return false;
    Member member = ledger_.member(active_.series().id, trial.number).value();
    LaunchPlan plan = active_.plan_for(member);
    if (!trial.traits.is_acquired) plan.run.reuse.workspace = active_.series().id;
    if (const auto left = trial.traits.bills ? active_.money_left() : std::nullopt)
      plan.run.job.limits.max_cost = *left / machines_to_come(trial.reuse_key, 0);
    try {
      plan_machine(plan, ledger_.home(), {});
    } catch (const CapTooSmall&) {
      active_.skip(member, Outcome::kLimit, {"too little of --max-cost is left for it"});
      return true;
    }
    active_.start(plan, &member);
    running_[plan.run.id] = trial;
    return true;
  }

  // How many instances the trials of one kind could fill, if each has `devices`.
  [[nodiscard]] int machines_wanted(const std::string& reuse_key, int devices) const {
    double load = 0;
    for (const Trial& trial : pending_) load += trial.reuse_key == reuse_key ? share_of(trial.devices, devices) : 0;
    for (const auto& [id, trial] : running_)
      load += trial.reuse_key == reuse_key ? share_of(trial.devices, devices) : 0;
    return std::min(most_at_once(), static_cast<int>(std::ceil(load - 0.001)));
  }

  // Among which what is left of the cap is divided. `devices` is known only for the kind at hand.
  [[nodiscard]] int machines_to_come(const std::string& reuse_key, int devices) const {
    std::set<std::string> kinds;
    int count = 0;
    for (const Trial& trial : pending_) {
      if (!trial.is_guest) count += trial.traits.bills ? 1 : 0;
      if (!trial.is_guest || !kinds.insert(trial.reuse_key).second) continue;
      count += std::max(0, machines_wanted(trial.reuse_key, trial.reuse_key == reuse_key ? devices : 0) -
                               static_cast<int>(holders(trial.reuse_key).size()));
    }
    return std::max(count, 1);
  }

  [[nodiscard]] Job job_of_holder(const Trial& first) const {
    const Job trial = ledger_.member(active_.series().id, first.number).value().job;
    Job job{.script = "hold",
            .on = trial.on,
            .name = active_.series().job.name,
            .results = active_.series().job.results,
            .image = "none"};
    job.cloud = trial.cloud;
    job.boot_timeout = trial.boot_timeout;

    job.wait_for_capacity = trial.wait_for_capacity;
    job.idle_timeout = std::max(trial.hold, kLeastHold);
    job.hold = kLeastHold;
    job.limits.max_time = job.grace = 0s;
    for_each_member(ledger_, active_.series().id, [&](const Member& member) {
      if (reuse_key_of(member.job) != first.reuse_key) return;
      job.retries += member.job.retries;  // so that each trial has all of its own
      job.limits.max_time += member.job.limits.max_time + kTimeAroundTrial;
      job.grace = std::max(job.grace, member.job.grace);
      job.devices = std::max(job.devices, member.job.devices);
    });
    return job;
  }

  bool hire_holder(const Trial& trial) {
    const std::vector<RunRecord> present = holders(trial.reuse_key);
    if (machines_in_use() >= most_at_once() || given_up_.contains(trial.reuse_key) ||
        out_of_money_.contains(trial.reuse_key))
      return false;
    if (!present.empty() &&
        static_cast<int>(present.size()) >=
            machines_wanted(trial.reuse_key, ledger_.machine(present.front().machine_id).plan.devices))
      return false;
    try {
      LaunchPlan plan = plan_run(job_of_holder(trial));
      plan.run.kind = RunKind::kHolder;
      plan.run.series_id = active_.series().id;
      std::optional<double>& cap = plan.run.job.limits.max_cost = active_.money_left();
      plan_machine(plan, ledger_.home(), {});
      plan.run.job.devices = 0;
      // Fewer machines, if a share would be too small for one.
      for (int shares = machines_to_come(trial.reuse_key, plan.machine.plan.devices); cap && shares > 1; --shares) {
        if (!is_enough(plan, *cap / shares)) continue;
        *cap /= shares;
        break;
      }
      active_.events().note(fmt::format("Launching {}{}", plan.machine.plan.type,
                                        cap ? ", with " + format_usd(*cap) + " of the cap" : ""));
      active_.start(plan, nullptr);
      launched_here_.insert(plan.run.id);
    } catch (const CapTooSmall&) {
      out_of_money_.insert(trial.reuse_key);  // until another machine gives back what it has not used
      if (holders().empty() && !active_.is_troubled())
        given_up_[trial.reuse_key] = {Outcome::kLimit, {"too little of --max-cost is left for it"}};
    } catch (const Error& error) {
      if (error.may_pass()) throw;
      active_.note_trouble(trial.on, error);
      std::erase_if(pending_, [reuse_key = trial.reuse_key](const Trial& each) { return each.reuse_key == reuse_key; });
    }
    return true;
  }

  static bool is_enough(LaunchPlan plan, double cap) try {
    plan.run.job.limits.max_cost = cap;
    for (const MachinePlan& choice : plan.choices) plan_budget(plan.run.job, choice.worst_hourly_usd(), 0);
    return true;
  } catch (const CapTooSmall&) {
    return false;
  }

  ActiveRuns& active_;
  Ledger& ledger_;
  std::list<Trial> pending_;
  std::map<std::string, Trial> running_;  // by run
  std::set<std::string> has_started_on_;  // holders and hosts
  std::set<std::string> launched_here_;
  std::set<std::string> dismissed_;
  std::set<std::string> out_of_money_;  // by reuse key
  std::map<std::string, std::pair<Outcome, Problem>> given_up_;
  std::map<std::string, int> devices_of_host_;
};

}  // namespace

void run_sweep(ActiveRuns& active) { Dispatcher(active).run(); }

}  // namespace rrun
