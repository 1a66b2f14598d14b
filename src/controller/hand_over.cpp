#include "controller/hand_over.hpp"

#include <fcntl.h>

#include <set>

#include "base/files.hpp"
#include "ledger/events.hpp"
#include "ledger/record_codec.hpp"
#include "relay/parcel.hpp"
#include "series/active_runs.hpp"
#include "series/from_stage.hpp"
#include "series/reopening.hpp"
#include "series/stage_cache.hpp"
#include "series/stages.hpp"
#include "sync/snapshot.hpp"
#include "transport/agents.hpp"

namespace rrun {
namespace {

constexpr const char* kScript = R"sh(#!/bin/sh
here=$(cd "$(dirname "$0")" && pwd) || exit
{exports}export RRUN_HOME="$here/home"
program=$here/programs/controller-$(uname -m)
[ -x "$program" ] || {{ echo "this build of rrun has no controller for $(uname -m)" >&2; exit 1; }}
exec "$program" "$@"
)sh";

void write_programs(const Parcel& parcel, const Variables& variables) {
  std::string exports;
  for (const auto& [name, value] : variables) exports += fmt::format("export {}={}\n", name, shell_quote(value));
  make_private_folder(parcel.programs());
  write_users_file(parcel.script(), fmt::format(fmt::runtime(kScript), fmt::arg("exports", exports)), O_EXCL);
  for (const auto& [kind, programs] :
       {std::pair("agent", embedded_agents()), std::pair("controller", embedded_controllers())}) {
    for (const AgentProgram& program : programs) {
      const fs::path file = parcel.programs() / fmt::format("{}-{}", kind, program.architecture);
      write_users_file(file, program.bytes, O_EXCL);
      fs::permissions(file, fs::perms::owner_all);
    }
  }
}

// The runs whose results the jobs that are to come start from.
Words earlier_runs_needed(Ledger& ledger, const Dossier& work) {
  const RunRecord& root = work.runs.front().run;
  Words ids = root.reuse.overlays;
  if (!root.is_series() && !root.job.resume.empty()) ids.push_back(root.job.resume);
  for (const std::span<const Member> stage : stages_of(work.members)) {
    const bool has_best = has(stage, true, &Member::is_best);
    for (const Member& member : stage) {
      const bool is_pending = member.state == Member::State::kPending;
      if (is_pending && !member.job.resume.empty()) add_once(ids, member.job.resume);
      if (!is_pending && root.kind == RunKind::kPipeline && !member.run_id.empty() && member.is_best == has_best)
        add_once(ids, member.run_id);
    }
  }
  return those_of(ids, [&](const std::string& id) { return ledger.has_run(id); });
}

// The controller, the work, and then all earlier runs that the work speaks of.
Dossier briefing_for(Ledger& ledger, const LaunchPlan& controller, const Dossier& work) {
  Dossier briefing{{{controller.run, controller.machine}, work.runs.front()}, work.members};
  Words ids = ledger.ids_in_series(work.runs.front().run.id);
  for (const std::string& id : controller.run.reuse.overlays + each_of(work.members, &Member::run_id)) {
    if (ledger.has_run(id)) append(ids, ledger.node_ids(id));
  }
  for (const std::string& id : std::set(ids.begin(), ids.end())) briefing.runs.push_back(ledger.records(id));
  return briefing;
}

SupervisorProcess send_off(Ledger& ledger, Dossier work, ControllerPlan plan, const CancelCheck& cancel_check) {
  LaunchPlan& controller = plan.launch;
  const RunFiles files = ledger.home().run(controller.run.id);
  const Parcel parcel{files.snapshot() / "parcel"};
  controller.run.job.source = parcel.root;
  controller.run.reuse.overlays = earlier_runs_needed(ledger, work);
  for (const std::string& id : controller.run.reuse.overlays)
    controller.run.totals.upload_bytes += ledger.whole_run(id).totals.result_bytes;
  try {
    write_programs(parcel, plan.variables);
    write_file_atomically(parcel.briefing(), encode_dossier(briefing_for(ledger, controller, work)));
    Snapshot::duplicate(ledger.home().run(controller.run.series_id).snapshot(), parcel.snapshot());
    controller.files.selection.manifest = scan_tree(parcel.root, [](const Entry&) { return true; });
  } catch (...) {
    remove_tree(files.root);
    throw;
  }
  for (auto& [run, machine] : work.runs) {
    run.life = {.created_at = run.life.created_at};
    run.controller = {controller.run.id, true};
    make_private_folder(ledger.home().run(run.id).root);
  }
  return std::move(
      launch(ledger, controller, cancel_check, [&] { ledger.put(controller.run.series_id, work); }).front());
}

// `capture` makes the snapshot, and returns the files that it had no room for.
SupervisorProcess capture_and_send_off(Ledger& ledger, const std::string& root_id,
                                       const std::function<Words(const RunFiles&)>& capture,
                                       const std::function<SupervisorProcess()>& send) {
  const RunFiles files = ledger.home().run(root_id);
  make_private_folder(files.root);
  const Fd lock =
      file_lock::try_acquire(files.supervisor_lock());  // or `gc` would take it for a launch that was killed
  try {
    if (const Words not_copied = capture(files); !not_copied.empty()) {
      throw Error("this computer has no room for the controller's copy of " + some_of(not_copied),
                  "Free some space, or give large files as an --input.");
    }
    return send();
  } catch (...) {
    if (!ledger.has_run(root_id)) remove_tree(files.root);
    throw;
  }
}

// Only this computer has the earlier runs.
Words take_cached_stages(Ledger& ledger, SeriesPlan& work) {
  if (work.run.kind != RunKind::kPipeline) return {};
  Words notes = take_earlier_stages(ledger, work.run, work.members, work.taken);
  Words earlier_runs;
  for (const std::span<Member> stage : stages_of(work.members)) {
    if (take_from_cache(ledger, work.run, stage, earlier_runs)) notes.push_back(note_on_cached(stage));
    if (has(stage, Member::State::kPending, &Member::state) || (stage.front().is_trial() && mark_best(ledger, stage)))
      break;
    earlier_runs.push_back(outcome_of(stage).run_id);
  }
  return notes;
}

}  // namespace

SupervisorProcess hand_over(Ledger& ledger, const LaunchPlan& work, ControllerPlan plan,
                            const CancelCheck& cancel_check) {
  const auto capture = [&](const RunFiles& files) {
    capture_project(work.run.job, work.files, files.snapshot(), cancel_check);
    return Snapshot::add_large_files(root_of(work.run.project, work.run.job), files.snapshot(), cancel_check);
  };
  return capture_and_send_off(ledger, work.run.id, capture,
                              [&] { return send_off(ledger, {records_of_nodes(work)}, plan, cancel_check); });
}

SupervisorProcess hand_over(Ledger& ledger, SeriesPlan work, ControllerPlan plan, const CancelCheck& cancel_check) {
  const auto capture = [&](const RunFiles& files) { return capture_series(files, work, cancel_check); };
  return capture_and_send_off(ledger, work.run.id, capture, [&] {
    const Words notes = take_cached_stages(ledger, work);
    SupervisorProcess supervisor = send_off(ledger, {{without_machine(work.run)}, work.members}, plan, cancel_check);
    for (const std::string& note : notes) EventLog(ledger.home().run(supervisor.run_id())).note(note);
    return supervisor;
  });
}

std::optional<Retried> hand_over_again(Ledger& ledger, const std::string& series_id, std::optional<int> number,
                                       const Words& notify, const CancelCheck& cancel_check) {
  Dossier work = reopened_series(ledger, series_id, number);
  const std::vector<Member> pending =
      those_of(work.members, [](const Member& each) { return each.state == Member::State::kPending; });
  if (pending.empty()) return std::nullopt;
  const ControllerPlan plan =
      plan_controller_again(ledger, work.runs.front().run, each_of(pending, &Member::job), notify, cancel_check);
  for (const Member& member : pending) withdraw_results(ledger, series_id, member);
  const RunFiles files = ledger.home().run(series_id);
  fs::remove(files.cancel_request());
  fs::remove(files.events());  // from here on it is a copy of the new controller's
  return Retried{send_off(ledger, std::move(work), plan, cancel_check), plan.launch.payload};
}

}  // namespace rrun
