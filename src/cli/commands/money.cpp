#include "analysis/costs.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/context.hpp"
#include "cli/terminal/display.hpp"
#include "cli/views/json_views.hpp"
#include "request/request.hpp"
#include "text/encodings.hpp"

namespace rrun::cli {
namespace {

std::string offers_table(const std::vector<Offer>& offers) {
  const auto price = [](std::optional<double> usd) { return usd ? fmt::format("${:.3f}", *usd) : "unknown"; };
  std::vector<Words> rows = {{"TYPE", "REGION", "DEVICES", "EACH", "VCPUS", "MEMORY", "PER HOUR", "SPOT"}};
  for (const Offer& offer : offers) {
    rows.push_back(
        {offer.type, offer.region,
         offer.devices == 0
             ? "-"
             : fmt::format("{} x {}", offer.is_fraction ? "part" : std::to_string(offer.devices), offer.device_name),
         offer.device_memory_mib == 0 ? "-" : fmt::format("{:.0f} GiB", offer.device_memory_mib / 1024.0),
         std::to_string(offer.vcpus), fmt::format("{:.0f} GiB", offer.memory_mib / 1024.0), price(offer.hourly_usd),
         price(offer.spot_usd)});
  }
  return format_table(rows);
}

std::string partitions_table(const std::vector<Offer>& offers) {
  std::vector<Words> rows = {{"PARTITION", "NODES", "GPUS EACH", "FREE GPUS", "CPUS", "MEMORY", "TIME LIMIT"}};
  for (const Offer& offer : offers) {
    rows.push_back({printable(offer.type), std::to_string(offer.nodes.value_or(0)),
                    offer.devices == 0 ? "-" : fmt::format("{} x {}", offer.devices, printable(offer.device_name)),
                    offer.devices == 0
                        ? "-"
                        : fmt::format("{} of {}", offer.free_devices, offer.devices * offer.nodes.value_or(0)),
                    std::to_string(offer.vcpus), fmt::format("{:.0f} GiB", offer.memory_mib / 1024.0),
                    is_finite(offer.time_limit) ? format_duration(offer.time_limit) : "none"});
  }
  return format_table(rows);
}

// By --on, or in the place of a need.
std::optional<Job> cluster_named(const Invocation& invocation) {
  const std::string on = invocation.value("--on");
  const auto is_cluster = [&](const auto& backend) {
    return backend->traits().is_queued && backend->recognises(invocation.operand);
  };
  if (on.empty() && std::ranges::none_of(all_backends(), is_cluster)) return std::nullopt;
  Job job;
  for (const Setting& setting :
       with_named_target(users_own_settings() + Settings{{"on", on.empty() ? invocation.operand : on}})) {
    if (setting.key == "on") job.on = setting.value;
    if (setting.key == "remote_dir") job.remote_dir = setting.value;
  }
  job.on = backend_for(job.on).checked_target(job.on);
  if (!traits_of(job).is_queued)
    throw Error(fmt::format("{} has no partitions to list", in_quotes(job.on)),
                "Give a need, as in: rrun offers A100:8");
  const bool has_more = !invocation.value("--region").empty() || !invocation.value("--profile").empty() ||
                        invocation.is_on("--spot") || invocation.is_on("--all-regions") ||
                        (!on.empty() && !invocation.operand.empty());
  if (has_more) throw Error("a cluster has neither needs, regions nor prices", "Give only --on.");
  return job;
}

Instant parse_since(const std::string& text) {
  if (text.empty()) return {};
  if (!contains(text.substr(1), "-")) return now() - parse_duration(text);
  if (const auto moment = contains(text, "T") ? parse_iso8601(text) : std::nullopt) return *moment;
  const auto noon = parse_iso8601(text + "T12:00:00Z");
  // Noon in Greenwich falls on that date nearly everywhere.
  for (const Seconds shift : {0h, -12h, 12h}) {
    if (noon && to_local_time(*noon + shift).starts_with(text)) return start_of_day(*noon + shift);
  }
  throw Error(fmt::format("--since: {} is neither an age nor a date", in_quotes(text)),
              "Write it like 7d or 2026-01-31.");
}

CostsBy parse_grouping(const std::string& text) {
  if (text.empty() || text == "run") return CostsBy::kRun;
  if (text == "name") return CostsBy::kName;
  if (text == "type") return CostsBy::kType;
  if (text == "day") return CostsBy::kDay;
  if (text == "owner") return CostsBy::kOwner;
  throw Error(fmt::format("--by: there is no {}", in_quotes(text)), "Give run, name, type, day or owner.");
}

std::string costs_csv(const std::vector<CostRow>& rows) {
  const auto amount = [](std::optional<double> usd) { return usd ? fmt::format("{:.6f}", *usd) : ""; };
  std::vector<Words> table = {{"key", "runs", "compute_usd", "disk_usd", "parked_disk_usd", "address_usd",
                               "transfer_usd", "spot_savings_usd", "total_usd", "is_upper_bound"}};
  for (const auto& [key, runs, paid] : rows) {
    // A spreadsheet would turn a name such as 007 or 1e5 into a number.
    table.push_back({parse_number(key) ? "'" + key : key, std::to_string(runs.size()), amount(paid.compute),
                     amount(paid.disk), amount(paid.parked_disk), amount(paid.address), amount(paid.transfer),
                     amount(paid.spot_savings), amount(paid.total()), paid.is_upper_bound ? "true" : "false"});
  }
  return format_csv(table);
}

std::string costs_table(std::vector<CostRow> rows, const std::string& heading) {
  if (rows.empty()) return "Nothing was spent\n";
  CostRow sum{"Total"};
  for (const CostRow& row : rows) {
    sum.runs.insert(row.runs.begin(), row.runs.end());
    sum.spending += row.spending;
  }
  rows.push_back(sum);
  std::vector<Words> table = {
      {to_upper(heading), "RUNS", "COMPUTE", "DISK", "PARKED", "ADDRESS", "TRANSFER", "TOTAL", "SAVED BY SPOT"}};
  for (const auto& [key, runs, paid] : rows) {
    const std::string bound = !paid.compute ? "at least " : paid.is_upper_bound ? "at most " : "";
    table.push_back({key, std::to_string(runs.size()), paid.compute ? format_usd(*paid.compute) : "unknown",
                     format_usd(paid.disk), format_usd(paid.parked_disk), format_usd(paid.address),
                     format_usd(paid.transfer), bound + format_usd(paid.known_total()), format_usd(paid.spot_savings)});
  }
  return format_table(table);
}

}  // namespace

int offers_command(Context& context) {
  SearchScope scope = context.search_scope();
  if (!scope.also_regions.empty()) scope.region = scope.also_regions.front();  // the user's default
  OfferQuery query{context.invocation().operand, scope, context.invocation().is_on("--spot")};
  if (const std::optional<Job> cluster = cluster_named(context.invocation())) {
    query = {.cluster = cluster->on, .remote_dir = cluster->remote_dir};
    const auto offers = backend_for(cluster->on).offers(query, Home::from_environment(), context.cancel_check());
    print(context.wants_json() ? offers_json(offers) : partitions_table(offers));
    return 0;
  }
  std::vector<Offer> offers;
  for (const auto& backend : all_backends())
    append(offers, backend->offers(query, Home::from_environment(), context.cancel_check()));
  print(context.wants_json() ? offers_json(offers) : offers_table(offers));
  return 0;
}

int cost_command(Context& context) {
  const Invocation& invocation = context.invocation();
  const std::string by = invocation.value("--by");
  const bool wants_csv = context.wants_csv();
  const CostsBy grouping = parse_grouping(by);
  const Instant since = parse_since(invocation.value("--since"));
  Ledger& ledger = context.ledger_to_read();
  const std::vector<CostRow> rows = sum_costs(ledger, grouping, since);
  for (const RunRecord& run : ledger.unsettled_runs()) {
    if (run.id == run.root_id() && run.controller.is_there && RunView::of(ledger, run.id).is_bill_behind)
      context.display().warn(
          fmt::format("The controller of run {0} may have spent more than this computer has heard of. `rrun attach "
                      "{0}` catches up.",
                      run.id));
  }
  print(context.wants_json() ? costs_json(rows)
        : wants_csv          ? costs_csv(rows)
                             : costs_table(rows, by.empty() ? "run" : by));
  return 0;
}

}  // namespace rrun::cli
