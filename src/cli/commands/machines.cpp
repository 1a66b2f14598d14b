#include <algorithm>

#include "base/units.hpp"
#include "cleanup/housekeeping.hpp"
#include "cli/commands/commands.hpp"
#include "cli/views/json_views.hpp"
#include "cli/views/text_views.hpp"
#include "control/kept_machines.hpp"

namespace rrun::cli {
int report_problems(Context& context, const Discovery& discovery) {
  for (const Problem& problem : discovery.problems) context.display().error(problem.message, problem.cure);
  return discovery.problems.empty() ? 0 : kExitFailure;
}

std::string where_searched(const Discovery& discovery) {
  if (discovery.regions.empty())
    return fmt::format("in this computer's records; {} was not searched", list_acquiring(&Traits::cloud));
  return discovery.regions.size() > 3 ? fmt::format("in {} regions", discovery.regions.size())
                                      : "in " + join(discovery.regions, ", ");
}

int machines_command(Context& context) {
  Ledger& ledger = context.ledger();
  const Discovery discovery = discover_with_ledger(ledger, context.search_scope(), context.cancel_check());
  std::vector<MachineView> machines;
  for (const RunRecord& run : runs_with_instances(ledger)) {
    MachineRecord machine = ledger.machine(run.machine_id);
    for (const FoundMachine& found : discovery.machines) {  // its cloud may know more than the ledger
      const bool is_earlier = found.instance.is_ended() && found.instance.id != machine.instance.id;
      if ((run_id_of(found) != run.id && found.instance.id != machine.instance.id) || is_earlier) continue;
      machine.instance.id = found.instance.id;
      machine.instance.type = found.instance.type;
      machine.instance.state = found.instance.state;
    }
    if (!machine.instance.state.empty() && !machine.instance.is_ended())
      machines.push_back(MachineView::of(run, machine, true));
  }
  for (const FoundMachine& found : untracked_instances(ledger, discovery)) {
    const Records records = found.reconstruct(context.cancel_check());
    machines.push_back(MachineView::of(records.run, records.machine, false));
    if (found.whole) machines.back().run_id = found.whole->id;
  }
  if (context.wants_json()) {
    print(machines_json(machines));
  } else {
    print(machines.empty() ? fmt::format("No machines {}\n", where_searched(discovery))
                           : machines_table(machines, context.invocation().is_on("--all-owners")));
  }
  return report_problems(context, discovery);
}

int gc_command(Context& context) {
  const std::string age = context.invocation().value("--prune-logs");
  const Seconds keep_logs_for = age.empty() ? kForever : parse_duration(age);
  GcReport report = collect_garbage(context.ledger(), context.search_scope(), context.cancel_check());
  prune_logs(context.ledger(), keep_logs_for, report);
  std::string text;
  for (const GcReport::Item& item : report.cleaned) text += fmt::format("{}: {}\n", item.id, item.what);
  for (const GcReport::Item& item : report.kept) text += fmt::format("{}: kept, as it is {}\n", item.id, item.what);
  print(context.wants_json()                    ? gc_json(report)
        : text.empty() && report.failed.empty() ? "Nothing to clean up\n"
                                                : text);
  for (const GcReport::Item& item : report.failed)
    context.display().error(fmt::format("{}: {}", item.id, item.what), "");
  return report.failed.empty() ? 0 : kExitFailure;
}

}  // namespace rrun::cli
