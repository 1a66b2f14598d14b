#include "cli/views/json_fields.hpp"

namespace rrun::cli {

using as_json::dollars;
using as_json::or_null;

const Fields<MachineView>& machine_fields() {
  static const Fields<MachineView> kFields = {
      {"id", "The instance's id", [](auto& it) -> OrderedJson { return it.id; }},
      {"run", "The id of its run", [](auto& it) -> OrderedJson { return it.run_id; }},
      {"name", "That run's name", [](auto& it) -> OrderedJson { return it.name; }},
      {"type", "Its type", [](auto& it) -> OrderedJson { return it.type; }},
      {"region", "Its region", [](auto& it) -> OrderedJson { return it.region; }},
      {"state", "Such as `running`, `idle` or `parked`", [](auto& it) -> OrderedJson { return it.state; }},
      {"hourly_usd", "What it costs now", [](auto& it) -> OrderedJson { return dollars(it.hourly_usd); }},
      {"owner", "Who launched it", [](auto& it) -> OrderedJson { return it.owner; }},
      {"in_ledger", "Whether this computer has a record of it", [](auto& it) -> OrderedJson { return it.in_ledger; }},
      {"idle_seconds_left", "For a kept machine, how long it will still wait",
       [](auto& it) -> OrderedJson { return as_json::seconds(it.idle_left.value_or(kForever)); }},
      {"idle_cost_usd", "What that wait will cost", [](auto& it) -> OrderedJson { return dollars(it.idle_cost()); }},
  };
  return kFields;
}

const Fields<Offer>& offer_fields() {
  static const Fields<Offer> kFields = {
      {"type", "The instance type, or a cluster's partition", [](auto& it) -> OrderedJson { return it.type; }},
      {"region", "Its region, or the cluster", [](auto& it) -> OrderedJson { return it.region; }},
      {"accelerator", "The vendor of its devices", [](auto& it) -> OrderedJson { return it.vendor; }},
      {"device", "Their model", [](auto& it) -> OrderedJson { return or_null(it.device_name); }},
      {"devices", "How many it has", [](auto& it) -> OrderedJson { return it.devices; }},
      {"device_memory_gib", "The memory of each",
       [](auto& it) -> OrderedJson { return it.device_memory_mib / 1024.0; }},
      {"vcpus", "Its processors", [](auto& it) -> OrderedJson { return it.vcpus; }},
      {"memory_gib", "Its memory", [](auto& it) -> OrderedJson { return it.memory_mib / 1024.0; }},
      {"hourly_usd", "The price on demand", [](auto& it) -> OrderedJson { return dollars(it.hourly_usd); }},
      {"spot_usd", "The spot price in the cheapest zone", [](auto& it) -> OrderedJson { return dollars(it.spot_usd); }},
      {"nodes", "On a cluster: how many such nodes the partition has",
       [](auto& it) -> OrderedJson { return it.nodes; }},
      {"free_devices", "On a cluster: how many of their devices no job has now",
       [](auto& it) -> OrderedJson { return it.nodes ? OrderedJson(it.free_devices) : OrderedJson(); }},
      {"time_limit_seconds", "On a cluster: the longest job, if there is a limit",
       [](auto& it) -> OrderedJson {
         return is_finite(it.time_limit) ? OrderedJson(it.time_limit.count()) : OrderedJson();
       }},
  };
  return kFields;
}

const Fields<CostRow>& cost_fields() {
  static const Fields<CostRow> kFields = {
      {"key", "The run, name, type, day or owner", [](auto& it) -> OrderedJson { return it.key; }},
      {"runs", "How many runs it covers", [](auto& it) -> OrderedJson { return it.runs.size(); }},
      {"compute_usd", "Compute, with at least 60 s for each start",
       [](auto& it) -> OrderedJson { return dollars(it.spending.compute); }},
      {"disk_usd", "The root disk while the instance ran",
       [](auto& it) -> OrderedJson { return dollars(it.spending.disk); }},
      {"parked_disk_usd", "The root disk while it was parked",
       [](auto& it) -> OrderedJson { return dollars(it.spending.parked_disk); }},
      {"address_usd", "The public IPv4 address", [](auto& it) -> OrderedJson { return dollars(it.spending.address); }},
      {"transfer_usd", "What came back, at $0.09 a GiB and with no free allowance",
       [](auto& it) -> OrderedJson { return dollars(it.spending.transfer); }},
      {"spot_savings_usd", "How much more the same time would have cost on demand",
       [](auto& it) -> OrderedJson { return dollars(it.spending.spot_savings); }},
      {"total_usd", "The sum, without the savings",
       [](auto& it) -> OrderedJson { return dollars(it.spending.total()); }},
      {"is_upper_bound", "Whether an instance powered itself off at a time that rrun has not learnt",
       [](auto& it) -> OrderedJson { return it.spending.is_upper_bound; }},
  };
  return kFields;
}

const Fields<Check>& check_fields() {
  static const Fields<Check> kFields = {
      {"on", "The target that was checked", [](auto& it) -> OrderedJson { return it.place; }},
      {"name", "The check's name", [](auto& it) -> OrderedJson { return it.name; }},
      {"passed", "Whether it passed", [](auto& it) -> OrderedJson { return it.passed; }},
      {"finding", "What it found", [](auto& it) -> OrderedJson { return it.finding; }},
      {"cure", "What to do if it failed", [](auto& it) -> OrderedJson { return or_null(it.cure); }},
  };
  return kFields;
}

}  // namespace rrun::cli
