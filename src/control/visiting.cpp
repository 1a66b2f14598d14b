#include "control/visiting.hpp"

#include "base/files.hpp"
#include "base/hash.hpp"
#include "control/launch.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

// The ledger took it for gone, and its cloud knows better.
RunRecord revived(RunRecord known, const Lifecycle& life) {
  known.life = {.stage = life.stage, .parked = life.parked, .created_at = known.life.created_at};
  known.health = {};
  known.sharing.has_caught_up = false;
  known.controller.is_there = false;
  if (known.is_launched_here()) known.sharing.standing = Standing::kHeir;
  return known;
}

void adopt_whole(Ledger& ledger, RunRecord whole, const RunRecord& part) {
  const bool is_known = ledger.has_run(whole.id);
  if (is_known && ledger.run(whole.id).life.stage < Stage::kCollected) return;
  const bool has_controller = part.kind == RunKind::kController;
  whole.life.stage = has_controller ? Stage::kStarting : Stage::kRunning;
  whole.life.parked = has_controller && part.life.parked;
  whole.sharing = part.sharing;
  make_local(whole.job, default_results_folder(whole.id), part.job.cloud.profile);
  Records records = is_known ? ledger.records(whole.id) : without_machine(whole);
  if (is_known) records.run = revived(records.run, whole.life);
  if (has_controller) records.run.controller = {part.id, true};
  make_private_folder(ledger.home().run(whole.id).root);
  ledger.put(records);
}

}  // namespace

std::string name_for_this_computer() { return host_name() + " " + random_id(10); }

std::string host_of_computer(const std::string& name) { return printable(name.substr(0, name.rfind(' '))); }

Discovery discover_with_ledger(Ledger& ledger, const SearchScope& scope, const CancelCheck& cancel_check) {
  const std::vector<RunRecord> runs = scope.region.empty() ? ledger.unsettled_runs() : std::vector<RunRecord>();
  Discovery all;
  for (const auto& backend : all_backends()) {
    SearchScope own = scope;
    for (const RunRecord& run : runs) {
      const MachineRecord machine = ledger.machine(run.machine_id);
      if (!machine.plan.region.empty() && &backend_for(machine.target) == backend.get())
        add_once(own.also_regions, machine.plan.region);
    }
    all.add(backend->discover(own, cancel_check));
  }
  return all;
}

std::string adopt(Ledger& ledger, const FoundMachine& found, const CancelCheck& cancel_check) {
  Records records = found.reconstruct(cancel_check);
  RunRecord& run = records.run;
  run.job.results = results_of_node(default_results_folder(found.lead_id), run.node.number);
  run.sharing = {Standing::kVisitor, name_for_this_computer()};
  if (found.whole) run.series_id = found.whole->id;
  make_private_folder(ledger.home().run(run.id).root);
  make_private_folder(ledger.home().machine(records.machine.shared_id()));
  ledger.atomically([&] {
    if (found.whole) adopt_whole(ledger, *found.whole, run);
    if (ledger.has_run(run.id)) run = revived(ledger.run(run.id), run.life);
    run.job.on = records.machine.target;
    ledger.put(records);
  });
  return run.id;
}

void make_local(Job& job, const std::string& results, const std::string& profile) {
  job.results = results;
  job.cloud.profile = profile;
  job.ports.clear();
}

void want_results(Ledger& ledger, const RunRecord& run) {
  if (run.sharing.standing != Standing::kVisitor) return;
  ledger.atomically([&] {
    for (const RunRecord& part : ledger.unsettled_parts(run.root_id()))
      ledger.update_run(part.id, [](RunRecord& changed) { changed.sharing.wants_results = true; });
  });
}

}  // namespace rrun
