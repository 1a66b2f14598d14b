// The two vendors whose status tools print JSON.

#include "accel/tool_output.hpp"
#include "accel/vendor.hpp"
#include "base/codec.hpp"

namespace rrun {
namespace {

// Tools may print a warning first.
Json json_of(const Finished& tool) {
  const auto start = tool.output.starts_with('[') || tool.output.starts_with('{')
                         ? 0
                         : std::min(tool.output.find("\n["), tool.output.find("\n{"));
  return tool.ok() && start != std::string::npos ? parse_json(tool.output.substr(start)) : Json();
}

const Json& field(const Json& object, std::string_view path) {
  static const Json kMissing;
  const Json* value = &object;
  for (const std::string& key : split(path, '/')) value = value->contains(key) ? &value->at(key) : &kMissing;
  return *value;
}

std::string text_at(const Json& object, std::string_view path) {
  const Json& value = field(object, path);
  return value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "";
}

Json list_at(const Json& object, std::string_view path) {
  return field(object, path).is_array() ? field(object, path) : Json::array();
}

void add_holder(Device& device, const std::string& pid, const std::string& command) {
  if (const auto number = leading_number(pid)) device.users.push_back({*number, command});
  device.busy = !device.users.empty();
}

Inventory survey_neuron(const AskTool& ask) {
  const Finished tool = also_in(kNeuronFolder, ask)({"neuron-ls", "--json-output"});
  Inventory machine;
  for (const Json& item : list_at(json_of(tool), "")) {
    const auto index = leading_number(text_at(item, "neuron_device"));
    if (!index) continue;
    Device device{*index, *index, "Neuron", "", leading_number(text_at(item, "nc_count")).value_or(1)};
    for (const Json& process : list_at(item, "neuron_processes"))
      add_holder(device, text_at(process, "pid"), text_at(process, "command"));
    machine.devices.push_back(device);
  }
  return machine.devices.empty() ? failed_survey(tool) : machine;
}

// The limit names cores, as in 0-3,6. A device keeps those that are among them.
Devices within_neuron(const Devices& devices, const std::string& limit) {
  const auto is_allowed = [spans = split(limit, ',')](int core) {
    return std::ranges::any_of(spans, [core](const std::string& span) {
      return leading_number(span).value_or(core + 1) <= core && core <= leading_number(span.substr(span.find('-') + 1));
    });
  };
  Devices allowed;
  for (Device device : devices) {
    Words cores;
    for (int core = device.index * device.cores; core < (device.index + 1) * device.cores; ++core) {
      if (is_allowed(core)) cores.push_back(std::to_string(core));
    }
    device.cores = static_cast<int>(cores.size());
    device.given_as = join(cores, ",");
    if (!cores.empty()) allowed.push_back(device);
  }
  return allowed;
}

DeviceAccess access_neuron(const DeviceGrant& grant) {
  DeviceAccess access;
  Words cores;
  for (const Device& device : grant.devices) {
    access.docker_args.push_back(fmt::format("--device=/dev/neuron{}", device.index));
    for (int core = 0; core < device.cores; ++core) cores.push_back(std::to_string(device.index * device.cores + core));
  }
  if (grant.in_container || grant.is_all) return access;
  access.variables["NEURON_RT_VISIBLE_CORES"] = cores.size() > 1 ? cores.front() + "-" + cores.back() : join(cores, "");
  return access;
}

// ROCm 6 prints a bare array, and ROCm 7 wraps it.
Json amd_gpus(const Finished& tool) {
  const Json reply = json_of(tool);
  return list_at(reply, reply.is_object() ? "gpu_data" : "");
}

// Monitoring daemons are listed on every card, and hold none of its memory.
bool holds_no_memory(const Json& process) {
  return text_at(process, "process_info/mem_usage") + text_at(process, "process_info/mem_usage/value") == "0";
}

Inventory survey_amd(const AskTool& ask_in_path) {
  const AskTool ask = also_in(kRocmFolder, ask_in_path);
  Finished tool = ask({"amd-smi", "static", "--json", "--asic", "--bus", "--driver"});
  if (!tool.ok() && tool.status != 127) tool = ask({"amd-smi", "static", "--json", "--asic", "--bus"});
  Inventory machine;
  for (const Json& gpu : amd_gpus(tool)) {
    const auto index = leading_number(text_at(gpu, "gpu"));
    if (index) machine.devices.push_back({*index, *index, text_at(gpu, "asic/market_name"), text_at(gpu, "bus/bdf")});
    machine.driver = leading_version(text_at(gpu, "driver/version") + text_at(gpu, "driver/driver_version"));
  }
  if (machine.devices.empty()) return failed_survey(tool);
  for (const Json& gpu : amd_gpus(ask({"amd-smi", "process", "--json"}))) {
    const auto device =
        std::ranges::find(machine.devices, leading_number(text_at(gpu, "gpu")).value_or(-1), &Device::index);
    for (const Json& process : device == machine.devices.end() ? Json::array() : list_at(gpu, "process_list")) {
      if (!holds_no_memory(process))
        add_holder(*device, text_at(process, "process_info/pid"), text_at(process, "process_info/name"));
    }
  }
  return machine;
}

// Each limit counts the devices that the one before has left. The tool does not tell their UUIDs, so with those any
// devices stand for the ones that are meant.
Devices within_amd(const Devices& devices, const std::string& limit) {
  Devices allowed;
  for (const std::string& part : split(limit, ',')) {
    const auto place =
        part.starts_with("GPU-") ? std::optional(static_cast<int>(allowed.size())) : leading_number(part);
    if (!place || *place >= std::ssize(devices)) break;
    allowed.emplace_back(devices[static_cast<std::size_t>(*place)]).given_as = trim(part);
  }
  return allowed;
}

// A subset is mounted node by node where those are known, and else chosen by a variable.
DeviceAccess access_amd(const DeviceGrant& grant) {
  if (grant.in_container && grant.devices.empty()) return {};
  const bool by_node = grant.in_container && !grant.is_all &&
                       std::ranges::all_of(grant.devices, [](const Device& device) { return !device.node.empty(); });
  DeviceAccess access{{"--device=/dev/kfd", "--cap-add=SYS_PTRACE", "--security-opt=seccomp=unconfined"}};
  for (const Device& device : by_node ? grant.devices : Devices{{.node = "/dev/dri"}})
    access.docker_args.push_back("--device=" + device.node);
  if (!by_node && !grant.is_all) access.variables["ROCR_VISIBLE_DEVICES"] = comma_list(grant.devices, &Device::index);
  return access;
}

}  // namespace

Vendor neuron_vendor() {
  return {
      .id = "neuron",

      .needs_neighbours = true,
      .device_node = "/dev/neuron{}",
      .limit_variables = {"NEURON_RT_VISIBLE_CORES"},
      .within = within_neuron,
      .survey = survey_neuron,
      .access = access_neuron,
      .choose_image = [](const Inventory&, std::string_view) -> std::optional<ImageChoice> {
        return ImageChoice{"public.ecr.aws/neuron/pytorch-training-neuronx:2.9.0-neuronx-py312-sdk2.30.0-ubuntu24.04"};
      }};
}

Vendor amd_vendor() {
  return {.id = "amd",
          .limit_variables = {"ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"},
          .within = within_amd,
          .survey = survey_amd,
          .access = access_amd,
          .choose_image = [](const Inventory&, std::string_view) -> std::optional<ImageChoice> {
            return ImageChoice{"rocm/pytorch:rocm7.2_ubuntu24.04_py3.12_pytorch_release_2.9.1"};
          },
          .torch_builds = [](const Inventory& /*machine*/) { return TorchBuilds{0}; }};
}

}  // namespace rrun
