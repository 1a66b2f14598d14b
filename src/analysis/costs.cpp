#include "analysis/costs.hpp"

#include <algorithm>
#include <ctime>

#include "base/units.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

class Rows {
 public:
  void add(const std::string& key, const std::string& run_id, const Spending& spending) {
    if (spending.total() == 0.0) return;
    const auto [place, is_new] = index_.try_emplace(key, rows_.size());
    if (is_new) rows_.push_back({key});
    rows_[place->second].runs.insert(run_id);
    rows_[place->second].spending += spending;
  }

  std::vector<CostRow> take() { return std::move(rows_); }

 private:
  std::map<std::string, std::size_t> index_;
  std::vector<CostRow> rows_;
};

Spending spending_of(const RunRecord& run, const Bill& bill, Instant from, Instant to, Instant at) {
  Spending spending = spending_between(bill, from, to, at);
  const Instant transferred_at = run.life.ended_at.value_or(at);
  if (from <= transferred_at && transferred_at < to)
    spending.transfer = traits_of(run.job).usd_per_gib_out * static_cast<double>(run.totals.downloaded_bytes) / kGiB;
  return spending;
}

void add_by_day(Rows& rows, const std::string& id, const RunRecord& run, const Bill& bill, Instant since, Instant at) {
  Instant last = run.life.ended_at.value_or(at);
  for (const Charge& charge : bill.charges) last = std::max(last, bill.end_of(charge, at));
  for (Instant day = start_of_day(std::max(since, run.life.created_at)); day <= last;) {
    const Instant next_day = start_of_day(day + 36h);
    rows.add(split(to_local_time(day), ' ').front(), id, spending_of(run, bill, std::max(day, since), next_day, at));
    day = next_day;
  }
}

std::string key_of(CostsBy by, const RunRecord& whole, const MachineRecord& machine) {
  return by == CostsBy::kRun ? whole.id : by == CostsBy::kName ? whole.job.name : machine.plan.type;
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
  Rows rows;
  for (const RunRecord& lead : ledger.runs()) {
    if (!traits_of(lead.job).bills || lead.is_series()) continue;
    const RunRecord whole = lead.series_id.empty() ? lead : ledger.run(lead.series_id);
    for (const RunRecord& run : ledger.nodes(lead.id)) {
      const MachineRecord machine = ledger.machine(run.machine_id);
      if (by == CostsBy::kDay) {
        add_by_day(rows, whole.id, run, machine.bill, since, at);
      } else {
        rows.add(key_of(by, whole, machine), whole.id, spending_of(run, machine.bill, since, kNever, at));
      }
    }
  }
  std::vector<CostRow> all = rows.take();
  if (by == CostsBy::kDay) std::ranges::sort(all, {}, &CostRow::key);
  return all;
}

}  // namespace rrun
