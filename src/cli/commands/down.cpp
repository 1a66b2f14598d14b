#include <algorithm>
#include <set>

#include "cleanup/elsewhere.hpp"
#include "cleanup/housekeeping.hpp"
#include "cli/commands/commands.hpp"
#include "cli/views/json_views.hpp"
#include "cli/views/text_views.hpp"
#include "control/kept_machines.hpp"
#include "control/requests.hpp"
#include "controller/orders.hpp"

namespace rrun::cli {
namespace {

// A series that loses a machine this way is cancelled, or it would launch another.
Words series_that_end_too(Ledger& ledger, const std::vector<RunRecord>& chosen) {
  std::set<std::string> ids;
  for (const RunRecord& run : chosen) {
    if (!run.series_id.empty() && !run.is_guest() && run.kind != RunKind::kController &&
        ledger.run(run.series_id).life.stage < Stage::kEnded)
      ids.insert(run.series_id);
  }
  for (const RunRecord& run : chosen) ids.erase(run.id);
  return {ids.begin(), ids.end()};
}

// Its supervisor writes its end. That is waited for unless other machines have results to bring back first.
void see_to_end_of_series(Context& context, const std::string& series_id) {
  Follower follower(context.ledger(), {series_id});
  const auto is_over = [](const RunRecord& run) { return run.life.stage >= Stage::kCollected; };
  if (!std::ranges::all_of(context.ledger().unsettled_in_series(series_id), is_over)) {
    follower.keep_going();
  } else if (context.invocation().is_on("--wait-cleanup")) {
    follower.follow_to_the_very_end(context.cancel_check());
  } else {
    follower.follow_to(Stage::kReleased, context.cancel_check());
  }
}

void confirm_loss(Context& context, const Words& run_ids, const Words& series_ids) {
  if (run_ids.empty() && series_ids.empty()) return;
  if (!run_ids.empty())
    context.display().warn(fmt::format("Results that are not collected will be lost: run {}", join(run_ids, ", ")));
  for (const std::string& id : series_ids) {
    context.display().warn(
        fmt::format("This ends the whole {0} {1}: what runs on its other machines is cancelled and collected, and "
                    "nothing more starts. `rrun retry {1}` runs the rest later.",
                    context.ledger().run(id).kind == RunKind::kSweep ? "sweep" : "pipeline", id));
  }
  if (!context.ask_to_go_on().value_or(true))
    throw Error("nothing was ended", "`rrun fetch` or `rrun cancel` keeps the results.");
}

struct MachinesToEnd {
  std::vector<RunRecord> runs;
  std::vector<FoundMachine> strays;
  Discovery discovery;
};

MachinesToEnd choose_machines(Context& context) {
  const std::string& reference = context.invocation().operand;
  const bool all = context.invocation().is_on("--all");
  if (all != reference.empty())
    throw Error("`rrun down` needs either a machine or --all", "`rrun machines` lists them.");
  Ledger& ledger = context.ledger();
  const auto known = find_run_or_instance(ledger, reference);
  if (known && (known->is_series() || (known->kind == RunKind::kHolder && !known->series_id.empty()))) {
    MachinesToEnd chosen{.runs = ledger.unsettled_in_series(known->is_series() ? known->id : known->series_id)};
    std::erase_if(chosen.runs, [&](const RunRecord& run) { return !known->is_series() && run.holder.id != known->id; });
    chosen.runs.push_back(*known);
    return chosen;
  }
  if (known && (known->life.stage != Stage::kSettled || !is_machine_id(reference)))
    return {.runs = known->id == known->root_id() ? ledger.nodes(known->id) + ledger.unsettled_in_series(known->id)
                                                  : ledger.nodes(known->id)};
  MachinesToEnd chosen{.discovery = discover_with_ledger(ledger, context.search_scope(), context.cancel_check())};
  if (all) {
    const std::string region = context.search_scope().region;
    chosen.runs = those_of(runs_with_instances(ledger), [&](const RunRecord& run) {
      return region.empty() || ledger.machine(run.machine_id).plan.region == region;
    });
    chosen.strays = untracked_instances(ledger, chosen.discovery);
  } else if (known && untracked_instances(ledger, chosen.discovery).empty()) {
    chosen.runs = {*known};
  } else {
    chosen.strays = pick_instances(chosen.discovery, reference);
  }
  // Those of a controller that goes too are found once it can launch no more.
  const Words ending = each_of(chosen.runs, &RunRecord::id) + each_of(chosen.strays, &FoundMachine::lead_id);
  std::erase_if(chosen.strays, [&](const FoundMachine& found) { return has(ending, found.controller_id); });
  for (FoundMachine& found : chosen.strays) {
    if (found.kind != RunKind::kController) found.whole.reset();
  }
  return chosen;
}

// First, or it would replace the machines that are ended. All that it leaves behind is added to `runs`.
void end_controller(Context& context, const RunRecord& controller, std::vector<RunRecord>& runs) {
  Ledger& ledger = context.ledger();
  if (controller.life.stage >= Stage::kReleased) return;
  refuse_other_account(ledger, controller.id);
  discard(ledger, controller.id);
  Follower follower(ledger, {controller.id});
  follower.set_mode(SupervisorMode::kCleanUpOnly);
  follower.follow_to(Stage::kReleased, context.cancel_check());
  for (const RunRecord& part : ledger.unsettled_parts(controller.series_id)) {
    if (!has(runs, part.id, &RunRecord::id)) runs.push_back(part);
  }
}

// A run counts as released once its host has been asked, and only the answer shows that the job is gone.
bool is_removing_folder(const Home& home, const RunRecord& run, const MachineRecord& machine) {
  return machine.has_remote_folder && machine.keep.successor_id.empty() && !run.is_guest() && !run.health.setback &&
         is_supervised(home.run(run.id));
}

RunRecord see_to_end_of_machine(Context& context, const std::string& id) {
  Ledger& ledger = context.ledger();
  Follower follower(ledger, {id});
  const auto is_over = [&](const RunRecord& seen) {
    const MachineRecord machine = ledger.machine(seen.machine_id);
    return !is_in_charge(seen, machine) && !is_removing_folder(ledger.home(), seen, machine);
  };
  RunRecord run = follower.follow_until(is_over, context.cancel_check());
  const MachineRecord machine = ledger.machine(run.machine_id);
  if (!machine.keep.successor_id.empty()) {
    throw Error(fmt::format("the machine that run {} kept has passed to run {}", id, machine.keep.successor_id),
                "`rrun machines` lists what is there.");
  }
  if (machine.has_remote_folder && !run.is_guest()) {
    throw Error(
        fmt::format("{} cannot be reached, so the job of run {} may still be running there", machine.target, id),
        "`rrun gc` ends it once the host is back.");
  }
  const std::string& instance = machine.instance.id;
  const std::string& known_id = run.is_helper() ? run.root_id() : run.visible_id();
  context.display().note(instance.empty() ? fmt::format("Run {} is ended", known_id)
                                          : fmt::format("Terminated {} of run {}", instance, known_id));
  if (context.invocation().is_on("--wait-cleanup")) follower.follow_to_the_very_end(context.cancel_check());
  return run;
}

// One that fails must not keep the others billing.
template <class Item, class Action>
int for_each_reporting(Context& context, const std::vector<Item>& items, Action action) {
  int status = 0;
  for (const Item& item : items) {
    try {
      action(item);
    } catch (const Error& error) {
      context.report(error);
      status = kExitFailure;
    }
  }
  return status;
}

}  // namespace

int down_command(Context& context) {
  Ledger& ledger = context.ledger();
  MachinesToEnd chosen = choose_machines(context);
  Words uncollected;
  for (const RunRecord& run : chosen.runs) {
    const bool has_job = run.kind != RunKind::kHolder && !run.is_series();
    if (has_job && run.life.stage > Stage::kPreparing && run.life.stage < Stage::kCollected)
      add_once(uncollected, run.kind == RunKind::kController ? run.series_id : run.visible_id());
  }
  for (const FoundMachine& found : chosen.strays) add_once(uncollected, found.root_id());
  const Words series_ids = series_that_end_too(ledger, chosen.runs);
  confirm_loss(context, uncollected, series_ids);

  int status = report_problems(context, chosen.discovery);
  status |= for_each_reporting(context, chosen.strays, [&](const FoundMachine& found) {
    chosen.runs.push_back(ledger.run(adopt(ledger, found, context.cancel_check())));
  });
  status |= for_each_reporting(context, std::vector(chosen.runs), [&](const RunRecord& run) {
    if (run.kind == RunKind::kController) end_controller(context, run, chosen.runs);
  });
  Words discarded;
  status |= for_each_reporting(context, chosen.runs, [&](const RunRecord& run) {
    if (run.life.stage < Stage::kCollected) refuse_other_account(ledger, run.id);
    discard_there(ledger, run.id, context.cancel_check());
    if (!ledger.run(run.id).controller.is_there) discard(ledger, run.id);
    discarded.push_back(run.id);
  });
  const auto supervisors = start_unfinished_clean_ups(ledger);  // all at once
  std::vector<RunView> ended;
  status |= for_each_reporting(context, discarded, [&](const std::string& id) {
    if (see_to_end_of_machine(context, id).kind != RunKind::kController) ended.push_back(RunView::of(ledger, id));
  });
  status |= for_each_reporting(context, series_ids, [&](const std::string& id) { see_to_end_of_series(context, id); });
  if (chosen.runs.empty() && status == 0) context.display().note("No machines " + where_searched(chosen.discovery));
  if (!context.wants_json()) return status;
  JsonList list(print);
  for (const RunView& view : ended) list.add(view);
  list.close();
  return status;
}

}  // namespace rrun::cli
