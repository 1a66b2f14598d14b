#include "cleanup/elsewhere.hpp"

#include <map>

#include "cleanup/housekeeping.hpp"
#include "control/follower.hpp"
#include "control/launch.hpp"

namespace rrun {
namespace {

constexpr Seconds kLongestFirstLook = 30s;
constexpr Seconds kLongestConfirmation = 3s;  // from the papers of a job that has started to the news of that

bool names_whole(const FoundMachine& found, const std::string& reference) {
  return found.whole &&
         (reference == "last" || found.whole->job.name == reference || found.whole->id.starts_with(reference));
}

void wait_for_first_look(Ledger& ledger, const std::string& run_id, const CancelCheck& cancel_check) {
  Instant give_up_at = now() + kLongestFirstLook;
  const auto is_known = [&](const RunRecord& run) {
    if (run.life.parked || run.is_series()) return true;
    if (run.job.has_command() && run.life.stage == Stage::kStarting)
      give_up_at = std::min(give_up_at, now() + kLongestConfirmation);
    if (run.life.stage == Stage::kEnded)
      give_up_at = std::min(give_up_at, now() + 1s);  // it may be collected, and kept
    return run.life.stage > Stage::kEnded || (run.life.stage == Stage::kRunning && run.sharing.has_caught_up);
  };
  const auto has_looked = [&](const RunRecord& whole) {
    const std::vector<RunRecord> parts = ledger.unsettled_parts(run_id);
    const bool has_all = std::ranges::count_if(parts, is_known) == std::ssize(parts);
    if (!whole.controller.is_there) return has_all || now() > give_up_at;
    return whole.life.parked || !whole.controller.digest.empty() || now() > give_up_at;
  };
  Follower(ledger, ledger.node_ids(run_id)).follow_until(has_looked, cancel_check);
}

}  // namespace

const FoundMachine* controller_of(const FoundMachine& found, const Discovery& discovery) {
  const auto controller = std::ranges::find_if(discovery.machines, [&](const FoundMachine& each) {
    return each.lead_id == found.controller_id && !each.instance.is_ended();
  });
  return controller == discovery.machines.end() ? nullptr : &*controller;
}

std::vector<FoundMachine> machines_named(const Discovery& discovery, const std::string& reference) {
  std::vector<FoundMachine> fitting = those_of(discovery.machines, [&](const FoundMachine& found) {
    return !found.instance.is_ended() &&
           (reference == "last" || found.instance.id == reference || found.name == reference ||
            found.lead_id.starts_with(reference) || names_whole(found, reference));
  });
  std::ranges::stable_sort(fitting, {}, &FoundMachine::node);
  if (std::ranges::any_of(fitting,
                          [&](const FoundMachine& found) { return found.root_id() != fitting.front().root_id(); }))
    throw Error(fmt::format("{} fits {} machines", in_quotes(reference), fitting.size()),
                "`rrun machines` lists their ids.");
  return fitting;
}

std::vector<FoundMachine> pick_instances(const Discovery& discovery, const std::string& reference) {
  if (std::vector<FoundMachine> fitting = machines_named(discovery, reference); !fitting.empty()) return fitting;
  if (!discovery.problems.empty()) throw Error(discovery.problems.front().message, discovery.problems.front().cure);
  throw Error(fmt::format("you have no run or machine {} in this computer's records{}", in_quotes(reference),
                          discovery.regions.empty() ? "" : " or in " + join(discovery.regions, ", ")),
              "`rrun machines --all-regions` lists all that you own.");
}

std::string visit(Ledger& ledger, const Discovery& discovery, const std::string& reference,
                  const CancelCheck& cancel_check) {
  std::vector<FoundMachine> machines = pick_instances(discovery, reference);
  const auto own = std::ranges::find(machines, RunKind::kController, &FoundMachine::kind);
  const FoundMachine* controller = own != machines.end() ? &*own : controller_of(machines.front(), discovery);
  if (controller != nullptr) machines = {FoundMachine(*controller)};
  for (FoundMachine& found : machines) {
    if (found.kind != RunKind::kController && !names_whole(found, reference)) found.whole.reset();
    if (found.instance.is_parked() || found.admits_others) continue;
    throw Error(fmt::format("instance {} is still {}, and only the computer that started it has its key",
                            found.instance.id, found.instance.state),
                "An earlier release launched it. It parks when its job is over: fetch it then.");
  }
  const Words ids = each_of(machines, [&](const FoundMachine& found) { return adopt(ledger, found, cancel_check); });
  std::string id = ledger.has_run(machines.front().root_id()) ? machines.front().root_id() : ids.front();
  wait_for_first_look(ledger, id, cancel_check);
  return id;
}

std::vector<Records> runs_in_outline(Ledger& ledger, const Discovery& discovery, const CancelCheck& cancel_check) {
  std::map<std::string, std::vector<FoundMachine>> by_run;
  for (const FoundMachine& found : untracked_instances(ledger, discovery)) {
    if (!ledger.has_run(found.root_id())) by_run[found.root_id()].push_back(found);
  }
  std::vector<Records> runs;
  for (const auto& [id, machines] : by_run) {
    const auto whole =
        std::ranges::find_if(machines, [](const FoundMachine& found) { return found.whole.has_value(); });
    const FoundMachine& first =
        whole != machines.end() ? *whole : *std::ranges::min_element(machines, {}, &FoundMachine::node);
    Records records = first.reconstruct(cancel_check);
    if (first.whole) records = without_machine(*first.whole);
    RunRecord& run = records.run;
    run.id = id;
    run.job.results = default_results_folder(id);
    run.sharing.standing = Standing::kVisitor;
    run.life.stage = first.instance.state == "pending" && !first.whole ? Stage::kStarting : Stage::kRunning;
    run.life.parked =
        std::ranges::all_of(machines, [](const FoundMachine& found) { return found.instance.is_parked(); });
    records.machine.plan.owner = first.owner;
    if (first.whole || machines.size() > 1) records.machine.bill = {{Charge()}};  // of no known price
    runs.push_back(std::move(records));
  }
  std::ranges::sort(runs, {}, [](const Records& each) { return each.run.life.created_at; });
  return runs;
}

}  // namespace rrun
