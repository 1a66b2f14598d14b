#include "cleanup/housekeeping.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "cleanup/elsewhere.hpp"
#include "control/follower.hpp"
#include "control/kept_machines.hpp"
#include "control/launch.hpp"
#include "control/source_cache.hpp"
#include "relay/homecoming.hpp"
#include "series/series_plan.hpp"
#include "series/series_supervisor.hpp"
#include "supervise/steps/queueing.hpp"
#include "supervise/supervisor.hpp"
#include "sync/results_folder.hpp"
#include "transport/agent_link.hpp"
#include "wire/names.hpp"

namespace rrun {
namespace {

bool lacks_only_clean_up(Ledger& ledger, const RunRecord& run) {
  if (run.controller.is_there) return false;
  if (run.life.stage == Stage::kReleased) return !is_waiting_for_a_run(ledger.machine(run.machine_id));
  if (waits_for_submitter(ledger, run)) return false;
  return next_step(run.life.stage, SupervisorMode::kCleanUpOnly, run.attempt.number > 1) != Step::kLookOnly;
}

// A kept machine's tags name an earlier run, for a while or, on its group, for good.
bool is_tracked_machine(Ledger& ledger, const std::string& machine_id) {
  return has(ledger.unsettled_runs(), machine_id, [](const RunRecord& run) { return run.reuse.workspace; });
}

const char* why_left_alone(const RunRecord& run) {
  if (run.life.stage == Stage::kReleased) return "idle, and waits for the next launch: `rrun down {0}`";
  if (run.life.parked && run.kind == RunKind::kDev) return "a parked dev machine: `rrun dev` or `rrun down {0}`";
  return run.life.parked ? "parked with uncollected results: `rrun fetch {0}` or `rrun down {0}`"
                         : "live: `rrun attach {0}` or `rrun cancel {0}`";
}

bool is_tracked(Ledger& ledger, const std::string& run_id) {
  return ledger.has_run(run_id) && ledger.run(run_id).life.stage != Stage::kSettled;
}

std::string with_cure(const Error& error) {
  return std::string(trim(fmt::format("{}. {}", error.what(), error.cure())));
}

void clean_run(Ledger& ledger, const RunRecord& run, GcReport& report, const CancelCheck& cancel_check) try {
  if (run.controller.is_there) return;  // its controller stands for it
  const bool is_attended = run.life.stage < Stage::kCollected && is_supervised(ledger.home().run(run.id));
  if (is_attended || !lacks_only_clean_up(ledger, run)) {
    const std::string& id = run.root_id();
    if (!has(report.kept, id, &GcReport::Item::id))
      report.kept.push_back({id, fmt::format(fmt::runtime(why_left_alone(run)), id)});
    return;
  }
  Follower follower(ledger, {run.id});
  follower.set_mode(SupervisorMode::kCleanUpOnly);
  follower.follow_to_the_very_end(cancel_check);
  const std::string& id = run.is_helper() ? run.root_id() : run.visible_id();
  if (!has(report.cleaned, id, &GcReport::Item::id)) report.cleaned.push_back({id, "cleaned up"});
} catch (const Error& error) {
  report.failed.push_back({run.id, with_cure(error)});
}

bool is_orphan(Ledger& ledger, const Accessory& found, const Discovery& discovery) {
  if (is_tracked(ledger, found.lead_id) || is_tracked_machine(ledger, found.shared_id)) return false;
  bool is_known_to_be_over = ledger.has_run(found.lead_id);
  for (const FoundMachine& candidate : discovery.machines) {
    if (candidate.shared_id != found.shared_id) continue;
    if (!candidate.instance.is_ended() || controller_of(candidate, discovery) != nullptr)
      return false;  // it may relaunch
    is_known_to_be_over = true;
  }
  return is_known_to_be_over || now() > found.machine_due_by;
}

// One that never reached the ledger has nothing but a lock and a snapshot. Any other folder that the ledger does not
// know may hold the logs of a ledger that was lost, or not be rrun's at all.
bool is_left_by_a_killed_launch(const fs::directory_entry& folder) {
  const RunFiles files{folder.path()};
  if (!path_exists(files.supervisor_lock()) || is_supervised(files)) return false;
  if (folder.last_write_time() > fs::file_time_type::clock::now() - 1min) return false;
  const std::vector<fs::path> items(fs::directory_iterator(files.root), {});
  return std::ranges::all_of(
      items, [&](const fs::path& item) { return item == files.supervisor_lock() || item == files.snapshot(); });
}

void prune_aside(const std::string& run_id, const fs::path& folder, bool is_old, GcReport& report) try {
  const std::string name = printable(folder.native());
  if (!is_old)
    return report.kept.push_back({name, fmt::format("what run {} has set aside: `rrun gc --prune-logs AGE`", run_id)});
  if (!remove_tree(folder)) throw Error("cannot delete " + name, "Check its owner and permissions.");
  const std::vector<fs::path> rest(fs::directory_iterator(folder.parent_path()), {});
  if (rest.size() == 1 && rest.front().filename() == ".gitignore") remove_tree(folder.parent_path());
  report.cleaned.push_back({run_id, "deleted what it had set aside in " + name});
} catch (const Error& error) {
  report.failed.push_back({run_id, with_cure(error)});
}

void clean_account(Ledger& ledger, const Discovery& discovery, GcReport& report, const CancelCheck& cancel_check) {
  for (const Problem& problem : discovery.problems)
    report.failed.push_back({list_acquiring(&Traits::cloud), with_cure(Error(problem.message, problem.cure))});
  for (const FoundMachine& found : untracked_instances(ledger, discovery)) {
    if (is_tracked(ledger, found.controller_id)) continue;
    report.kept.push_back(
        {found.instance.id,
         fmt::format("{} in {}, and not launched from this computer: `rrun fetch {}` or `rrun down {}`",
                     found.instance.state, found.region, found.root_id(), found.instance.id)});
  }
  for (const Accessory& found : discovery.accessories) {
    if (!is_orphan(ledger, found, discovery)) continue;
    try {
      found.remove(cancel_check);
      report.cleaned.push_back({found.id, found.kind + " deleted"});
    } catch (const Error& error) {
      report.failed.push_back({found.id, with_cure(error)});
    }
  }
}

void clear_source_caches(Ledger& ledger, GcReport& report, const CancelCheck& cancel_check) {
  const auto clear_host = [&](MachineRecord machine) {
    machine.keep = {};  // or the connection would stay open
    try {
      AgentLink link(*transport_to(ledger, machine), cancel_check);
      link.ask<wire::Report>(wire::Hello{random_id(10)});  // with no terms, which would make a folder
      link.ask<wire::Done>(wire::ClearCache{});
      report.cleaned.push_back({machine.target, "deleted its cache of sources in " + printable(machine.remote_dir)});
      return true;
    } catch (const Error& error) {
      report.kept.push_back(
          {machine.target, fmt::format("a cache of sources in {}/{} that cannot be cleared now: {}",
                                       printable(machine.remote_dir), kSourceCacheFolder, error.what())});
      return false;
    }
  };
  if (source_cache::clear(ledger, clear_host))
    report.cleaned.push_back({"this computer", "deleted its cache of sources"});
}

// What becomes of a run with a controller is the controller's to say, but its bill need not wait for that.
void refresh(Ledger& ledger, const std::string& run_id) {
  const Records before = ledger.records(run_id);
  if (before.run.controller.is_there && (before.machine.instance.id.empty() || before.machine.instance.is_ended()))
    return;
  const std::unique_ptr<Machine> machine = open_machine({.ledger = ledger, .run_id = run_id, .patience = 0s});
  if (before.run.controller.is_there) return void(machine->observe());
  note_presence(ledger, run_id, *machine);
  if (const RunRecord run = ledger.run(run_id);
      run.kind == RunKind::kController && run.life.stage == Stage::kCollected && run.life.results_lost)
    relay::bring_home(ledger, run, {});
}

}  // namespace

void refresh_unattended_runs(Ledger& ledger) {
  const std::vector<RunRecord> runs = ledger.unsettled_runs();
  for (const RunRecord& run : runs) {
    if (!has_own_machine(run)) continue;
    const auto idle_until =
        run.life.stage == Stage::kReleased ? ledger.machine(run.machine_id).keep.idle_until : std::nullopt;
    if (run.life.stage >= Stage::kCollected && now() < idle_until.value_or(kNever)) continue;
    try {
      if (const Fd lock = file_lock::try_acquire(ledger.home().run(run.supervised_id()).supervisor_lock()))
        refresh(ledger, run.id);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::kOffline) return;  // the others would only wait as long
    }
  }
  for (const RunRecord& run : runs) {
    if (!run.is_series() || run.is_launched_here()) continue;
    if (const Fd lock = file_lock::try_acquire(ledger.home().run(run.id).supervisor_lock()))
      end_visit_if_over(ledger, ledger.run(run.id));
  }
}

std::vector<SupervisorProcess> start_unfinished_clean_ups(Ledger& ledger) {
  std::vector<SupervisorProcess> started;
  for (const RunRecord& run : ledger.unsettled_runs()) {
    if (!lacks_only_clean_up(ledger, run)) continue;
    if (auto supervisor = try_start_supervisor(ledger.home(), run.id, SupervisorMode::kCleanUpOnly))
      started.push_back(std::move(*supervisor));
  }
  return started;
}

std::vector<RunRecord> runs_with_instances(Ledger& ledger) {
  return those_of(ledger.unsettled_runs(), [&](const RunRecord& run) {
    return traits_of(run.job).is_acquired && !run.is_series() && is_in_charge(run, ledger.machine(run.machine_id));
  });
}

std::vector<FoundMachine> untracked_instances(Ledger& ledger, const Discovery& discovery) {
  return those_of(discovery.machines, [&](const FoundMachine& found) {
    return !found.instance.is_ended() && !is_tracked(ledger, run_id_of(found)) &&
           !is_tracked_machine(ledger, found.shared_id);
  });
}

bool is_machine_id(const std::string& reference) {
  return std::ranges::any_of(all_backends(), [&](const auto& backend) {
    return backend->traits().is_acquired && reference.starts_with(backend->traits().machine_id_prefix);
  });
}

std::optional<RunRecord> find_run_or_instance(Ledger& ledger, const std::string& reference) {
  if (is_machine_id(reference)) {
    for (const std::string& id : ledger.run_ids()) {
      for (const RunRecord& node : ledger.nodes(id)) {
        const MachineRecord machine = ledger.machine(node.machine_id);
        if (machine.instance.id == reference && machine.keep.successor_id.empty()) return node;
      }
    }
  }
  return ledger.find_run(reference);
}

void refuse_other_account(Ledger& ledger, const std::string& run_id) try {
  open_machine({.ledger = ledger, .run_id = run_id, .patience = 0s})->check_identity();
} catch (const WrongAccount&) {
  throw;
} catch (const Error&) {
  // The supervisor checks again before it calls the cloud.
}

GcReport collect_garbage(Ledger& ledger, const SearchScope& scope, const CancelCheck& cancel_check) {
  GcReport report;
  const std::vector<RunRecord> runs = ledger.unsettled_runs();
  std::vector<SupervisorProcess> supervisors = start_unfinished_clean_ups(ledger);  // all at once
  for (const RunRecord& listed : runs) {
    // A supervisor that was just started needs a moment to record that it has given its run up.
    const auto is_undecided = [&] { return ledger.run(listed.id).life.stage == Stage::kPreparing; };
    while (is_undecided() &&
           std::ranges::any_of(supervisors, [&](auto& s) { return s.run_id() == listed.id && !s.has_ended(); })) {
      pause(20ms, cancel_check);
    }
    clean_run(ledger, ledger.run(listed.id), report, cancel_check);
  }
  clear_source_caches(ledger, report, cancel_check);
  clean_account(ledger, discover_with_ledger(ledger, scope, cancel_check), report, cancel_check);
  for (const auto& folder : fs::directory_iterator(ledger.home().runs())) {
    const std::string id = folder.path().filename();
    if (is_left_by_a_killed_launch(folder) && !ledger.has_run(id) && remove_tree(folder.path()))
      report.cleaned.push_back({id, "deleted the copy of the folder that an interrupted launch had made"});
  }
  return report;
}

void prune_logs(Ledger& ledger, Seconds age, GcReport& report) {
  for (const std::string& run_id : ledger.run_ids()) {
    const RunRecord run = ledger.run(run_id);
    const bool is_old = run.life.stage == Stage::kSettled && run.life.released_at.value_or(now()) + age <= now();
    for (const fs::path& folder : run.series_id.empty() ? aside_folders(ledger, run) : std::vector<fs::path>())
      prune_aside(run.id, folder, is_old, report);
    if (!is_old || !path_exists(ledger.home().run(run.id).root)) continue;
    const auto remove_logs = [&](const std::string& id) { return remove_tree(ledger.home().run(id).root); };
    if (std::ranges::all_of(ledger.node_ids(run.id), remove_logs)) report.cleaned.push_back({run.id, "logs deleted"});
  }
}

std::vector<fs::path> aside_folders(Ledger& ledger, const RunRecord& run) {
  std::set<fs::path> folders;
  const auto look = [&](const std::string& results, const std::string& id) {
    if (const fs::path folder = aside_folder(results, id); !results.empty() && path_exists(folder))
      folders.insert(folder);
  };
  for (const std::string& id : run.is_series() ? ledger.ids_in_series(run.id) : ledger.node_ids(run.id))
    look(ledger.run(id).job.results, id);
  if (run.kind == RunKind::kPipeline) {  // which itself puts the results of a cached stage in place
    for_each_member(ledger, run.id, [&](const Member& stage) {
      for (int node = 0; node < stage.job.nodes; ++node) look(results_of_node(stage.job.results, node), run.id);
    });
  }
  return {folders.begin(), folders.end()};
}

}  // namespace rrun
