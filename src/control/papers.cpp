#include "control/papers.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "control/visiting.hpp"
#include "ledger/record_codec.hpp"

namespace rrun {
namespace {

void raise_to(Limits& limits, const Limits& other) {
  limits.max_time = std::max(limits.max_time, other.max_time);
  limits.max_cost = limits.max_cost && other.max_cost ? std::max(limits.max_cost, other.max_cost) : std::nullopt;
}

void learn_job(RunRecord& run, const RunRecord& told, const RunFiles& files) {
  Job job = told.job;
  make_local(job, run.job.results, run.job.cloud.profile);
  // These are between the machine and the computer that launched it.
  job.mirror = kForever;
  job.keep = job.keep_on_failure = 0s;
  job.jupyter = false;
  if (told.kind == RunKind::kDev) job.source.clear();
  if (run.requests.extend.is_pending()) raise_to(job.limits, run.job.limits);
  run.job = job;
  run.project = told.project;
  run.screen = told.screen;
  run.member_number = told.member_number;
  run.reuse.workspace = told.reuse.workspace;
  run.totals.upload_bytes = told.totals.upload_bytes;
  run.holder = told.holder;
  if (told.attempt.number > run.attempt.number && told.kind != RunKind::kDev) count_logs_as_earlier(run.attempt, files);
  run.attempt.number = told.attempt.number;
  run.attempt.ran_before = told.attempt.ran_before;
}

void learn_machine(MachineRecord& machine, const MachineRecord& told) {
  if (machine.instance.started_for_collection) return;  // the papers are from before that
  machine.plan = told.plan;
  machine.bill = told.bill;
  machine.budget_from = told.budget_from;
  machine.spent_before = told.spent_before;
  machine.instance.attempt = told.instance.attempt;
}

void learn_series(Ledger& ledger, const RunRecord& told, const std::vector<Member>& members) {
  const RunRecord series = ledger.update_run(told.id, [&](RunRecord& changed) {
    const bool is_known = !changed.job.script.empty();
    if (is_known) return raise_to(changed.job.limits, told.job.limits);
    changed.job.script = told.job.script;
    changed.job.limits = told.job.limits;
    changed.life.created_at = told.life.created_at;
    changed.life.started_at = told.life.started_at;
  });
  for (Member member : series.sharing.standing == Standing::kVisitor ? members : std::vector<Member>()) {
    if (ledger.member(series.id, member.number)) continue;
    member.job.results = fs::path(series.job.results) / made_plain(member.name, '-');
    member.state = Member::State::kSkipped;
    member.skipped_as = Outcome::kElsewhere;
    member.why_skipped = {"only the computer that launched it knows what has become of it"};
    ledger.put_member(series.id, member);
  }
}

void take_place_in_series(Ledger& ledger, const RunRecord& run) {
  std::optional<Member> member = ledger.member(run.series_id, run.member_number);
  if (!member) return;
  if (!path_exists(ledger.home().run(run.id).receipt()))
    ledger.update_run(run.id, [&](RunRecord& changed) {
      changed.job.results = results_of_node(member->job.results, run.node.number);
    });
  member->state = Member::State::kLaunched;
  member->run_id = run.visible_id();
  ledger.put_member(run.series_id, *member);
}

// One that is known already is new only in a further attempt.
void adopt_guest(Ledger& ledger, const RunRecord& holder, const Records& told) {
  Records guest{{.id = told.run.id, .job = holder.job, .machine_id = told.run.id, .series_id = holder.series_id},
                told.machine};
  if (ledger.has_run(told.run.id)) {
    guest.run = ledger.run(told.run.id);
    if (guest.run.attempt.number >= told.run.attempt.number) return;
  }
  const RunFiles files = ledger.home().run(guest.run.id);
  make_private_folder(files.root);
  guest.machine.has_remote_folder = false;  // which goes with the instance
  guest.run.life = {.stage = Stage::kStarting, .created_at = told.run.life.created_at};
  guest.run.sharing = {holder.sharing.standing, holder.sharing.computer, holder.sharing.wants_results};
  learn_job(guest.run, told.run, files);
  ledger.put(guest);
  take_place_in_series(ledger, guest.run);
}

void learn_own(Ledger& ledger, const Dossier& papers, int revision) {
  const Records& told = papers.runs.front();
  const RunRecord run = ledger.update_run(told.run.id, [&](RunRecord& changed) {
    if (changed.is_launched_here()) raise_to(changed.job.limits, told.run.job.limits);
    if (!changed.is_launched_here()) learn_job(changed, told.run, ledger.home().run(changed.id));
    changed.sharing.revision = revision + (changed.requests.extend.is_pending() ? 1 : 0);
  });
  ledger.update_machine(run.machine_id, [&](MachineRecord& machine) {
    if (!run.is_launched_here()) return learn_machine(machine, told.machine);
    machine.bill.power_off_by = std::max(machine.bill.power_off_by, told.machine.bill.power_off_by);
    machine.plan.disk_gib = std::max(machine.plan.disk_gib, told.machine.plan.disk_gib);
  });
  if (papers.runs.size() < 2 || papers.runs[1].run.id != run.series_id) return;
  learn_series(ledger, papers.runs[1].run, papers.members);
  if (!run.is_launched_here()) take_place_in_series(ledger, run);
}

}  // namespace

Member in_outline(const Member& member) {
  Member outline{member.number, member.name, member.params, {.on = member.job.on}};
  outline.job.limits = member.job.limits;
  outline.job.metric = member.job.metric;
  outline.stage = member.stage;
  return outline;
}

std::string papers_of(Ledger& ledger, const std::string& run_id) {
  Dossier papers{{ledger.records(run_id)}};
  const RunRecord run = papers.runs.front().run;
  // A guest leaves its series to its holder, and a controller tells of the work when it is asked.
  if (!run.series_id.empty() && !run.is_guest() && run.kind != RunKind::kController) {
    papers.runs.push_back(ledger.records(run.series_id));
    for_each_member(ledger, run.series_id, [&](const Member& member) { papers.members.push_back(in_outline(member)); });
  }
  return encode_dossier(papers);
}

void learn_from_papers(Ledger& ledger, const std::string& run_id, const Words& papers, int revision) {
  std::vector<Dossier> all = each_of(papers, decode_dossier);
  std::erase_if(all, [](const Dossier& each) { return each.runs.empty(); });
  ledger.atomically([&] {
    for (const Dossier& each : all) {
      if (each.runs.front().run.id == run_id) learn_own(ledger, each, revision);
    }
    const RunRecord holder = ledger.run(run_id);
    for (const Dossier& each : all) {
      if (!holder.is_launched_here() && !holder.series_id.empty() && each.runs.front().run.holder.id == run_id)
        adopt_guest(ledger, holder, each.runs.front());
    }
  });
}

}  // namespace rrun
