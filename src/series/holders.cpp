#include "series/holders.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "control/kept_machines.hpp"
#include "control/requests.hpp"
#include "series/series_plan.hpp"

namespace rrun {
namespace {

// Below this, a client that is there would have no time to say so.
constexpr Seconds kLeastHold = 15s;
constexpr Seconds kTimeAroundTrial = 30min;

bool is_enough(LaunchPlan plan, double cap) try {
  plan.run.job.limits.max_cost = cap;
  for (const MachinePlan& choice : plan.choices) plan_budget(plan.run.job, choice.worst_hourly_usd(), 0);
  return true;
} catch (const CapTooSmall&) {
  return false;
}

}  // namespace

const std::string& Holders::key_of(const RunRecord& holder) const {
  std::string& key = reuse_keys_[holder.id];
  if (key.empty()) key = reuse_key_of(holder.job);
  return key;
}

std::vector<RunRecord> Holders::live(const std::string& reuse_key) const {
  return those_of(active_.live(), [&](const RunRecord& run) {
    return run.kind == RunKind::kHolder && (reuse_key.empty() || key_of(run) == reuse_key);
  });
}

double Holders::load_of(const RunRecord& holder) const {
  double load = 0;
  for (const RunRecord* run : trials_.occupants()) load += run->holder.id == holder.id ? run->holder.share : 0;
  return load;
}

// A machine that did no work is not replaced, or a sweep could pay for one after another without end.
void Holders::note_end(const RunRecord& holder, bool has_run_a_trial) {
  out_of_money_.clear();
  const bool was_of_use = has_run_a_trial || holder.attempt.may_be_repeated || dismissed_.contains(holder.id) ||
                          !launched_here_.contains(holder.id);
  if (was_of_use) return;
  const Problem why = holder.life.error ? holder.life.error : Problem{"its instance ended before it could start"};
  given_up_[key_of(holder)] = {holder.life.outcome == Outcome::kLimit ? Outcome::kLimit : Outcome::kFailed, why};
  active_.events().warn(fmt::format("{}\n{}", why.message, why.cure));
}

bool Holders::has_room(const RunRecord& holder, const MachineRecord& held, double share) const {
  const bool is_working = holder.life.stage == Stage::kRunning && !holder.life.parked &&
                          !holder.attempt.machine_was_taken && !held.instance.started_for_collection &&
                          !dismissed_.contains(holder.id);
  return is_working && now() + 1s < held.budget_from + budget_of(holder, held).stop_by &&
         load_of(holder) + share <= 1.001;
}

bool Holders::skip_if_given_up(const std::string& reuse_key) {
  const auto found = given_up_.find(reuse_key);
  if (found == given_up_.end() || !live(reuse_key).empty()) return false;
  trials_.skip_pending([&](const Trial& each) { return each.reuse_key == found->first; }, found->second.first,
                       found->second.second);
  return true;
}

void Holders::dismiss_unneeded() {
  for (const RunRecord& holder : live()) {
    const bool has_work = load_of(holder) > 0 || has(trials_.pending, key_of(holder), &Trial::reuse_key);
    if (!has_work && dismissed_.insert(holder.id).second) request_cancel(ledger_.home(), {holder.id});
  }
}

int Holders::machines_to_come(const std::string& reuse_key, int devices) const {
  std::set<std::string> kinds;
  int count = 0;
  for (const Trial& trial : trials_.pending) {
    if (!trial.is_guest) count += trial.traits.bills ? 1 : 0;
    if (!trial.is_guest || !kinds.insert(trial.reuse_key).second) continue;
    count += std::max(0, trials_.machines_wanted(trial.reuse_key, trial.reuse_key == reuse_key ? devices : 0) -
                             static_cast<int>(live(trial.reuse_key).size()));
  }
  return std::max(count, 1);
}

Job Holders::job_for(const Trial& first) const {
  const Job trial = trials_.member_of(first).job;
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
  trials_.for_each([&](const Member& member) {
    if (reuse_key_of(member.job) != first.reuse_key) return;
    job.retries += member.job.retries;  // so that each trial has all of its own
    job.limits.max_time += member.job.limits.max_time + kTimeAroundTrial;
    job.grace = std::max(job.grace, member.job.grace);
    job.devices = std::max(job.devices, member.job.devices);
  });
  return job;
}

bool Holders::hire(const Trial& trial) {
  const std::vector<RunRecord> present = live(trial.reuse_key);
  if (!trials_.may_take_another_machine() || given_up_.contains(trial.reuse_key) ||
      out_of_money_.contains(trial.reuse_key))
    return false;
  if (!present.empty() &&
      static_cast<int>(present.size()) >=
          trials_.machines_wanted(trial.reuse_key, ledger_.machine(present.front().machine_id).plan.devices))
    return false;
  try {
    LaunchPlan plan = plan_run(job_for(trial));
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
    active_.events().note(
        fmt::format("Launching {}{}", plan.machine.plan.type, cap ? ", with " + format_usd(*cap) + " of the cap" : ""));
    active_.start(plan, nullptr);
    launched_here_.insert(plan.run.id);
  } catch (const CapTooSmall& error) {
    out_of_money_.insert(trial.reuse_key);  // until another machine gives back what it has not used
    if (live().empty() && !active_.is_troubled())
      given_up_[trial.reuse_key] = {Outcome::kLimit,
                                    {fmt::format("too little of {} is left for it", error.what_is_short())}};
  } catch (const Error& error) {
    if (error.may_pass()) throw;
    active_.note_trouble(trial.on, error);
    std::erase_if(trials_.pending,
                  [reuse_key = trial.reuse_key](const Trial& each) { return each.reuse_key == reuse_key; });
  }
  return true;
}

}  // namespace rrun
