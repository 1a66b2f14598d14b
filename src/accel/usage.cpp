#include "accel/usage.hpp"

#include <algorithm>
#include <map>

#include "accel/tool_output.hpp"
#include "accel/vendor.hpp"
#include "base/codec.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

using Usages = std::vector<DeviceUsage>;

struct UsageColumns {
  const char* index;
  const char* busy;
  const char* used;
  const char* total;
};

Usages read_usage_table(const Finished& tool, const UsageColumns& columns) {
  Usages devices;
  for (CsvRow& row : parse_tool_csv(tool.output)) {
    if (const auto index = leading_number(row[columns.index])) {
      devices.push_back({*index, leading_number(row[columns.busy]), leading_number(row[columns.used]),
                         leading_number(row[columns.total])});
    }
  }
  return devices;
}

Usages measure_nvidia(const AskTool& ask) {
  return read_usage_table(
      also_in(kWslFolder,
              ask)({"nvidia-smi", "--query-gpu=index,utilization.gpu,memory.used,memory.total", "--format=csv"}),
      {"index", "utilization.gpu", "memory.used", "memory.total"});
}

Usages measure_gaudi(const AskTool& ask) {
  Usages devices =
      read_usage_table(ask({"hl-smi", "-Q", "index,utilization.aip,memory.used,memory.total", "-f", "csv"}),
                       {"index", "utilization.aip", "memory.used", "memory.total"});
  for (DeviceUsage& device : devices) {
    // A first-generation card shows up to 16 % with nothing on it. Any process takes nearly all memory.
    if (device.memory_used_mib && !device.is_loaded()) device.busy_percent = 0;
  }
  return devices;
}

Usages measure_amd(const AskTool& ask) {
  return read_usage_table(also_in(kRocmFolder, ask)({"amd-smi", "monitor", "-vu", "--csv"}),
                          {"gpu", "gfx", "vram_used", "vram_total"});
}

// neuron-monitor never ends. It prints a report to a line, every five seconds.
Json newest_neuron_report(const AskTool& ask) {
  Finished tool = ask({"timeout", "7", "neuron-monitor"});
  if (tool.status == 127) tool = ask({"timeout", "7", std::string(kNeuronFolder) + "/neuron-monitor"});
  Json newest = Json::object();
  for (const std::string& line : split(tool.output, '\n')) {
    if (Json report = parse_json(line); report.is_object()) newest = std::move(report);
  }
  return newest;
}

// Each process reports on all cores, so the figures add up. Throws if the report has another shape.
void add_neuron_process(const Json& report, int cores, std::map<int, DeviceUsage>& by_device) {
  const auto device_of = [&](const std::string& core) -> DeviceUsage& {
    return by_device[leading_number(core).value_or(0) / std::max(cores, 1)];
  };
  const Json loads = report.value("/neuroncore_counters/neuroncores_in_use"_json_pointer, Json::object());
  for (const auto& core : loads.items()) {
    auto& busy = device_of(core.key()).busy_percent;
    busy = std::min(busy.value_or(0) + core.value().at("neuroncore_utilization").get<double>() / cores, 100.0);
  }
  const Json memory = report.value(
      "/memory_used/neuron_runtime_used_bytes/usage_breakdown/neuroncore_memory_usage"_json_pointer, Json::object());
  for (const auto& core : memory.items()) {
    auto& used = device_of(core.key()).memory_used_mib;
    for (const Json& bytes : core.value()) used = used.value_or(0) + bytes.get<double>() / kMiB;
  }
}

std::map<int, DeviceUsage> monitor_neuron(const AskTool& ask, int cores) try {
  const Json report = newest_neuron_report(ask);
  std::map<int, DeviceUsage> by_device;
  for (const Json& process : report.at("neuron_runtime_data"))
    add_neuron_process(process.at("report"), cores, by_device);
  const double size = report.value("/neuron_hardware_info/neuron_device_memory_size"_json_pointer, 0.0);
  for (auto& item : by_device) item.second.memory_total_mib = size > 0 ? std::optional(size / kMiB) : std::nullopt;
  return by_device;
} catch (const Json::exception&) {
  return {};
}

// neuron-ls tells only which devices are held. The others are idle, and need no slow monitor.
Usages measure_neuron(const AskTool& ask) {
  const Devices listed = neuron_vendor().survey(ask).devices;
  std::map<int, DeviceUsage> monitored;
  if (std::ranges::any_of(listed, &Device::busy)) monitored = monitor_neuron(ask, listed.front().cores);
  // A container may number its cores from zero, and its load would then be put down to the wrong device.
  if (std::ranges::any_of(listed, [&](const Device& each) { return !each.busy && monitored[each.index].is_working(); }))
    monitored.clear();
  Usages devices;
  for (const Device& device : listed) {
    devices.push_back(device.busy ? monitored[device.index] : DeviceUsage{.busy_percent = 0});
    devices.back().index = device.index;
  }
  return devices;
}

}  // namespace

std::vector<DeviceUsage> measure_devices(std::string_view vendor_id, const AskTool& ask) {
  const std::map<std::string_view, Usages (*)(const AskTool&)> by_vendor = {
      {"nvidia", measure_nvidia}, {"neuron", measure_neuron}, {"amd", measure_amd}, {"gaudi", measure_gaudi}};
  Usages devices = by_vendor.contains(vendor_id) ? by_vendor.at(vendor_id)(ask) : Usages();
  std::ranges::sort(devices, {}, &DeviceUsage::index);
  return devices;
}

}  // namespace rrun
