#include "analysis/costs.hpp"

#include <algorithm>
#include <ctime>

#include "base/units.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

using AddToRow = std::function<void(const std::string& key, const Spending& spending)>;

Spending spending_of(const RunRecord& run, const Bill& bill, Instant from, Instant to, Instant at) {
  Spending spending = spending_between(bill, from, to, at);
  const Instant transferred_at = run.life.ended_at.value_or(at);
  if (from <= transferred_at && transferred_at < to)
    spending.transfer = traits_of(run.job).usd_per_gib_out * static_cast<double>(run.totals.downloaded_bytes) / kGiB;
  return spending;
}

void add_by_day(const AddToRow& add, const RunRecord& run, const Bill& bill, Instant since, Instant at) {
  Instant last = run.life.ended_at.value_or(at);
  for (const Charge& charge : bill.charges) last = std::max(last, bill.end_of(charge, at));
  for (Instant day = start_of_day(std::max(since, run.life.created_at)); day <= last;) {
    const Instant next_day = start_of_day(day + 36h);
    add(split(to_local_time(day), ' ').front(), spending_of(run, bill, std::max(day, since), next_day, at));
    day = next_day;
  }
}

std::string key_of(CostsBy by, const RunRecord& run, const MachineRecord& machine) {
  if (by == CostsBy::kType) return machine.plan.type;
  if (by == CostsBy::kOwner) return machine.plan.owner;
  return by == CostsBy::kRun ? run.id : run.job.name;
}

}  // namespace

Instant start_of_day(Instant instant) {
  const auto seconds = static_cast<std::time_t>(instant.time_since_epoch().count());
  std::tm day{};
  ::localtime_r(&seconds, &day);
  day.tm_hour = day.tm_min = day.tm_sec = 0;
  day.tm_isdst = -1;
  return Instant(Seconds(static_cast<double>(std::mktime(&day))));
}

std::vector<CostRow> sum_costs(Ledger& ledger, CostsBy by, Instant since) {
  const Instant at = now();
  std::vector<CostRow> rows;
  std::map<std::string, std::size_t> places;
  for (const std::string& id : ledger.run_ids()) {
    const RunRecord lead = ledger.run(id);
    if (!traits_of(lead.job).bills || lead.is_series()) continue;
    const RunRecord whole = lead.series_id.empty() ? lead : ledger.run(lead.series_id);
    const auto add = [&](const std::string& key, const Spending& spending) {
      if (spending.total() == 0.0) return;
      if (places.try_emplace(key, rows.size()).second) rows.push_back({key});
      rows[places[key]].runs.insert(whole.id);
      rows[places[key]].spending += spending;
    };
    for (const RunRecord& run : ledger.nodes(lead.id)) {
      const MachineRecord machine = ledger.machine(run.machine_id);
      if (by == CostsBy::kDay) {
        add_by_day(add, run, machine.bill, since, at);
      } else {
        add(key_of(by, whole, machine), spending_of(run, machine.bill, since, kNever, at));
      }
    }
  }
  if (by == CostsBy::kDay) std::ranges::sort(rows, {}, &CostRow::key);
  return rows;
}

}  // namespace rrun
