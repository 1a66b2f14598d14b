#include "series/trials.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"
#include "control/kept_machines.hpp"
#include "job/command.hpp"
#include "ledger/record_codec.hpp"
#include "series/series_plan.hpp"

namespace rrun {
namespace {

std::string array_key_of(const Member& member) {
  Job job = member.job;
  job.command = job.params = {};
  job.script = job.name = job.results = "";
  job.outputs = job.checkpoints = job.ports = {};
  if (!job.installs_deps() && !job.setup.empty()) job.setup = "some";
  for (std::string& pair : job.env) pair = split_assignment(pair).name;
  // The environment gets a pip if the command names one.
  return content_hash(fmt::format("{} {} {} {}", encode_record(job), member.snapshot, mentions(member.job, "pip"),
                                  member.job.has_command()));
}

Trial trial_of(const Member& member) {
  const Traits& traits = traits_of(member.job);
  const bool is_guest = traits.is_acquired && !traits.is_container && member.job.nodes == 1;  // a cluster packs its own
  return {member.number,
          reuse_key_of(member.job),
          member.job.on,
          member.job.devices,
          traits,
          is_guest,
          traits.is_queued ? array_key_of(member) : ""};
}

}  // namespace

double share_of(std::optional<int> devices, int present) {
  return devices > 0 && present > 0 ? std::min(1.0, static_cast<double>(*devices) / present) : 1;
}

bool may_still_be_at_work(const RunRecord& run) {
  return !run.life.parked && !run.attempt.machine_was_taken && run.life.stage > Stage::kPreparing &&
         !(run.is_guest() && run.life.stage >= Stage::kEnded);
}

Trials::Trials(ActiveRuns& active, std::string stage)
    : parallel(active.series().series.parallel), active_(active), stage_(std::move(stage)) {
  for_each([this](const Member& member) {
    if (!stage_.empty()) parallel = member.parallel;
    const bool is_launched = member.state == Member::State::kLaunched;
    if (is_launched && active_.is_live(member.run_id)) {
      running[member.run_id] = trial_of(member);
    } else if (member.state == Member::State::kPending ||
               (is_launched && active_.ledger().run(member.run_id).attempt.may_be_repeated)) {
      pending.push_back(trial_of(member));
    }
  });
}

void Trials::for_each(const std::function<void(const Member&)>& take) const {
  for_each_member(active_.ledger(), active_.series().id, [&](const Member& member) {
    if (member.stage == stage_) take(member);
  });
}

Member Trials::member_of(const Trial& trial) const {
  return active_.ledger().member(active_.series().id, trial.number).value();
}

void Trials::skip_pending(const std::function<bool(const Trial&)>& is_meant, Outcome outcome, const Problem& why) {
  active_.ledger().atomically([&] {
    std::erase_if(pending, [&](const Trial& trial) {
      if (!is_meant(trial)) return false;
      Member member = member_of(trial);
      active_.skip(member, outcome, why);
      return true;
    });
  });
}

std::vector<const RunRecord*> Trials::occupants() const {
  std::vector<const RunRecord*> runs = each_of(active_.live(), [](const RunRecord& run) { return &run; });
  for (const RunRecord& run : active_.stalled()) {
    if (may_still_be_at_work(run)) runs.push_back(&run);
  }
  return runs;
}

bool Trials::may_take_another_machine() const {
  return std::ranges::count_if(occupants(), [](const RunRecord* run) {
           return !run->is_guest() && !traits_of(run->job).is_queued;
         }) < most_at_once();
}

int Trials::machines_wanted(const std::string& reuse_key, int devices) const {
  double load = 0;
  for (const Trial& trial : pending) load += trial.reuse_key == reuse_key ? share_of(trial.devices, devices) : 0;
  for (const auto& [id, trial] : running) load += trial.reuse_key == reuse_key ? share_of(trial.devices, devices) : 0;
  return std::min(most_at_once(), static_cast<int>(std::ceil(load - 0.001)));
}

}  // namespace rrun
