#include "cli/views/views.hpp"

#include <algorithm>
#include <map>

#include "control/kept_machines.hpp"
#include "ledger/nodes.hpp"
#include "preflight/preflight.hpp"

namespace rrun::cli {
namespace {

constexpr const char* kUnknownImage = "one that fits the driver";

// As it stands now, since another machine's bound does not hold for it.
void add_to(Bill& whole, const Bill& part) {
  for (Charge charge : part.charges) {
    if (!charge.to && now() > part.power_off_by) charge.to = part.end_of(charge, now());
    whole.charges.push_back(charge);
  }
}

Bill share_of_holder(const RunRecord& guest, const Bill& held) {
  Bill share;
  for (Charge charge : held.charges) {
    charge.to = std::min(held.end_of(charge, now()), guest.life.released_at.value_or(now()));
    charge.from = std::max(charge.from, guest.life.created_at);
    charge.least = 0s;
    if (charge.hourly_usd) *charge.hourly_usd *= guest.holder.share;
    if (charge.from < charge.to) share.charges.push_back(charge);
  }
  return share;
}

}  // namespace

RunView RunView::of(Ledger& ledger, const std::string& run_id) {
  const std::vector<RunRecord> nodes = ledger.nodes(run_id);
  RunView view;
  view.files = ledger.home().run(run_id);
  view.run = combine_nodes(nodes);
  view.machine = ledger.machine(view.run.machine_id);
  for (const RunRecord& node : nodes) {
    view.supervised = view.supervised ||
                      (node.life.stage != Stage::kSettled && is_supervised(ledger.home().run(node.supervised_id())));
  }
  if (view.run.is_guest()) view.machine.bill = share_of_holder(view.run, ledger.machine(view.run.holder.id).bill);
  const bool has_parts = nodes.size() > 1 || view.run.is_series() || !view.run.controller.id.empty();
  for (const std::string& id : has_parts ? ledger.part_ids(view.run) : Words()) {
    if (id != run_id) add_to(view.machine.bill, ledger.machine(id).bill);
  }
  const RunRecord& run = view.run;
  if (run.controller.is_there && run.series_id.empty()) {
    const auto [controller, machine] = ledger.records(run.controller.id);
    view.is_handing_over = controller.life.stage == Stage::kPreparing;
    if (traits_of(controller.job).bills)
      view.worst_cost_of_controller = budget_of(controller, machine).worst_cost.value_or(0);
  }
  const bool is_unheard = run.controller.is_there
                              ? !view.supervised && run.controller.life.stage < Stage::kReleased
                              : !run.controller.id.empty() && is_known_only_elsewhere(run.life.outcome);
  view.is_bill_behind = is_unheard && traits_of(run.job).bills;
  if (run.is_series() && run.sharing.standing == Standing::kVisitor && run.life.stage < Stage::kCollected) {
    const std::vector<RunRecord> paid = those_of(ledger.unsettled_in_series(run_id), has_own_machine);
    if (!paid.empty() && std::ranges::all_of(paid, [](const RunRecord& part) { return part.life.parked; }))
      view.run.life.parked = true;
  }
  return view;
}

bool RunView::waits_for_this_computer() const {
  if (supervised || run.life.stage >= Stage::kCollected || run.is_guest() || !run.is_launched_here()) return false;
  if (run.controller.is_there) return is_handing_over;
  const bool is_between_attempts = run.life.stage == Stage::kPreparing && run.attempt.number > 1;
  return run.is_series() || is_between_attempts ||
         (run.job.retries > 0 && (run.attempt.machine_was_taken || machine.instance.is_ended()));
}

std::optional<int> RunView::exit_code() const {
  return run.life.stage >= Stage::kCollected || run.life.parked ? rrun::exit_code(run.life) : std::nullopt;
}

// A run that was found by its tags has none.
std::string RunView::command() const {
  if (run.is_series()) return run.job.script;
  return !run.job.has_command() && !run.job.entrypoint ? "" : describe_command(run.job);
}

MachineView MachineView::of(const RunRecord& run, const MachineRecord& machine, bool in_ledger) {
  const MachineState& instance = machine.instance;
  const bool is_idle = is_waiting_for_a_run(machine) && instance.is_running();
  const std::string& id = run.is_helper() && !run.series_id.empty() ? run.series_id : run.visible_id();
  const std::string state = is_idle ? "idle" : instance.is_stopped() ? "parked" : instance.state;
  MachineView view{instance.id, id, run.job.name, instance.type, machine.plan.region, state, machine.bill.hourly_now(),
                   in_ledger};
  view.owner = machine.plan.owner;
  if (is_idle) view.idle_left = *machine.keep.idle_until - now();
  return view;
}

std::vector<std::pair<std::string, std::uint64_t>> largest_paths(const Manifest& manifest) {
  constexpr std::size_t kMostShown = 5;
  std::map<std::string, std::uint64_t> sizes;
  for (const Entry& entry : manifest) {
    const auto slash = entry.path.find('/');
    if (entry.size > 0) sizes[slash == std::string::npos ? entry.path : entry.path.substr(0, slash + 1)] += entry.size;
  }
  std::vector<std::pair<std::string, std::uint64_t>> largest(sizes.begin(), sizes.end());
  std::ranges::stable_sort(largest, std::greater(), [](const auto& item) { return item.second; });
  largest.resize(std::min(largest.size(), kMostShown));
  for (auto& item : largest) {  // a folder that is one large file is better known by that file
    const auto is_most_of_it = [&](const Entry& entry) {
      return entry.path.starts_with(item.first) && entry.size > item.second / 10 * 9;
    };
    const auto file = item.first.ends_with('/') ? std::ranges::find_if(manifest, is_most_of_it) : manifest.end();
    if (file != manifest.end()) item = {file->path, file->size};
  }
  return largest;
}

std::string expected_image(const LaunchPlan& plan) try {
  if (!plan.run.job.dockerfile.empty()) return "built from " + printable(plan.run.project.dockerfile);
  if (plan.run.job.image == "auto" && !plan.budget) return kUnknownImage;
  return choose_image(job_to_start(plan.run), inventory_of(plan.machine.plan, {}), plan.machine.plan.architecture)
      .image;
} catch (const Error&) {
  return kUnknownImage;
}

}  // namespace rrun::cli
