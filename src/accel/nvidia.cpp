#include <algorithm>
#include <array>
#include <cmath>

#include "accel/cuda.hpp"
#include "accel/tool_output.hpp"
#include "accel/vendor.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

constexpr std::array kFoldersOfDesktops = {"/usr/bin/", "/usr/lib", "/usr/share/", "/snap/", "/app/", "/opt/google/"};

// Drivers differ in the fields that they know, and one that is unknown fails the whole query.
Finished query_cards(const AskTool& smi, Words& fields) {
  while (true) {
    Finished tool = smi({"nvidia-smi", "--query-gpu=" + join(fields, ","), "--format=csv,noheader"});
    const auto is_refused = [&](const std::string& field) {
      return field != "index" && contains(tool.output + tool.errors, fmt::format("\"{}\" is not a valid field", field));
    };
    if (std::erase_if(fields, is_refused) == 0) return tool;
  }
}

// A desktop lists its remote-desktop daemon, its browser and its terminal among the compute processes. They are
// installed programs, and hold little memory. WSL tells the memory of none.
bool is_of_the_desktop(const std::string& program, std::optional<int> memory_mib) {
  constexpr int kMostMemoryMib = 1024;
  const auto is_under = [&](std::string_view folder) { return program.starts_with(folder); };
  const bool is_installed =
      std::ranges::any_of(kFoldersOfDesktops, is_under) || contains(program, "--type=gpu-process");
  return program == "/Xwayland" ||
         (is_installed && !contains(program, "python") && memory_mib.value_or(kMostMemoryMib) < kMostMemoryMib);
}

void find_holders(const AskTool& smi, Devices& cards) {
  const std::string fields = "gpu_uuid,pid,used_memory,process_name";
  const Finished tool = smi({"nvidia-smi", "--query-compute-apps=" + fields, "--format=csv,noheader"});
  for (CsvRow& row : parse_tool_csv(fields + "\n" + tool.output)) {
    const auto card = std::ranges::find(cards, row["gpu_uuid"], &Device::address);
    if (card == cards.end() || card->address.empty() ||
        is_of_the_desktop(row["process_name"], leading_number(row["used_memory"])))
      continue;
    card->busy = true;
    if (const auto pid = leading_number(row["pid"])) card->users.push_back({*pid});
  }
}

int module_of_slice(int card, int number) { return 1000 * (card + 1) + number; }

// From lines such as "GPU 0: NVIDIA A100 (UUID: GPU-5d5b)" and, below it, "MIG 1g.5gb Device 2: (UUID: MIG-c6d4)".
Devices list_slices(std::string_view listing, const Device& card) {
  Devices slices;
  int index = -1;
  for (const std::string& line : split(listing, '\n')) {
    const Words cells = cells_of(line);
    if (cells.size() > 1 && cells[0] == "GPU") index = leading_number(cells[1]).value_or(-1);
    if (index != card.index || cells.size() != 6 || cells[0] != "MIG") continue;
    slices.push_back({.index = index,
                      .module = module_of_slice(index, leading_number(cells[3]).value_or(0)),
                      .name = card.name + " MIG " + cells[1],
                      .address = cells[5].substr(0, cells[5].find(')')),
                      .is_slice = true,
                      .capability = card.capability});
  }
  return slices;
}

// Only the plain table tells which slice a process is on. Its rows for slices and for processes both begin with the
// card, the GPU instance and the compute instance; the slice's number or the pid follows.
void find_holders_of_slices(std::string_view table, Devices& slices) {
  std::map<Words, int> modules;
  bool is_among_processes = false;
  for (const std::string& line : split(table, '\n')) {
    is_among_processes = is_among_processes || contains(line, "Processes:");
    const Words cells = cells_of(line);
    if (cells.size() < 5) continue;
    const Words place(cells.begin(), cells.begin() + 3);
    const auto card = leading_number(cells[0]);
    const auto last = leading_number(cells[3]);
    if (!card || !last || !parse_number(cells[1]) || !parse_number(cells[2])) continue;
    if (!is_among_processes) modules[place] = module_of_slice(*card, *last);
    const auto slice = std::ranges::find(slices, modules[place], &Device::module);
    if (!is_among_processes || slice == slices.end()) continue;
    slice->busy = true;
    slice->users.push_back({*last});
  }
}

// A card that MIG has split can only be used by the slice.
void split_cards(const AskTool& smi, Devices& cards, const std::vector<int>& split_ones) {
  const std::string listing = smi({"nvidia-smi", "-L"}).output;
  Devices slices;
  for (const Device& card : cards) append(slices, has(split_ones, card.index) ? list_slices(listing, card) : Devices());
  find_holders_of_slices(smi({"nvidia-smi"}).output, slices);
  std::erase_if(cards, [&](const Device& card) { return has(slices, card.index, &Device::index); });
  append(cards, slices);
}

Inventory survey_nvidia(const AskTool& ask) {
  const AskTool smi = also_in(kWslFolder, ask);
  Words fields = {"index", "uuid", "name", "driver_version", "compute_cap", "mig.mode.current"};
  const Finished tool = query_cards(smi, fields);
  Inventory machine;
  std::vector<int> split_ones;
  for (CsvRow& row : parse_tool_csv(join(fields, ",") + "\n" + (tool.ok() ? tool.output : ""))) {
    const auto index = leading_number(row["index"]);
    if (!index) continue;
    machine.devices.push_back({*index, *index, row["name"], row["uuid"]});
    machine.devices.back().capability =
        static_cast<int>(std::lround(10 * parse_number(row["compute_cap"]).value_or(0)));
    machine.driver = leading_version(row["driver_version"]);
    if (row["mig.mode.current"] == "Enabled") split_ones.push_back(*index);
  }
  if (machine.devices.empty()) return failed_survey(tool);
  find_holders(smi, machine.devices);
  // Cards that are joined by switches fail with error 802 until this service has set those up.
  if (machine.devices.size() > 1)
    machine.is_starting = contains(ask({"systemctl", "list-jobs", "--no-legend"}).output, "nvidia-fabricmanager");
  if (!split_ones.empty()) split_cards(smi, machine.devices, split_ones);
  return machine;
}

// As CUDA reads it: by place or by the start of a UUID, and only up to the first that names nothing.
Devices within_nvidia(const Devices& devices, const std::string& limit) {
  Devices allowed;
  for (const std::string& part : split(limit, ',')) {
    const std::string name(trim(part));
    const auto found = std::ranges::find_if(devices, [&](const Device& device) {
      return name == std::to_string(device.index) || (name.size() > 4 && device.address.starts_with(name));
    });
    if (found != devices.end()) {
      if (!has(allowed, found->module, &Device::module)) allowed.emplace_back(*found).given_as = name;
    } else if (name.starts_with("MIG-") && !devices.empty() && !has(devices, true, &Device::is_slice)) {
      // The driver does not list it, so the user's word has to do.
      const int number = 1000 + static_cast<int>(std::hash<std::string>()(name) % 1'000'000);
      allowed.push_back({.index = devices.front().index, .module = number, .address = name, .is_slice = true});
      allowed.back().given_as = name;
    } else {
      break;
    }
  }
  return allowed;
}

DeviceAccess access_nvidia(const DeviceGrant& grant) {
  const std::string names =
      join(each_of(grant.devices,
                   [](const Device& each) { return each.is_slice ? each.address : std::to_string(each.index); }),
           ",");
  const bool is_all = grant.is_all && !has(grant.devices, true, &Device::is_slice);
  if (!grant.in_container && is_all) return {};
  if (!grant.in_container)
    return {.variables = {{"CUDA_VISIBLE_DEVICES", names}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}};  // nvidia-smi's order
  if (grant.devices.empty()) return {};
  if (is_jetson(grant.devices.front())) return {{"--runtime=nvidia", "-e", "NVIDIA_VISIBLE_DEVICES=all"}};
  // Docker wants the quotes. It takes what only the toolkit has added away again when systemd reloads its units.
  return {.docker_args = {"--gpus", is_all ? "all" : "\"device=" + names + "\""},
          .nodes = those_of(each_of(grant.devices, &Device::node), [](const auto& node) { return !node.empty(); })};
}

}  // namespace

Vendor nvidia_vendor() {
  return {.id = "nvidia",
          .runtime = "nvidia",
          .runtime_package = "the NVIDIA Container Toolkit",
          .limit_variables = {"CUDA_VISIBLE_DEVICES"},
          .within = within_nvidia,
          .has_public_wheels = true,
          .survey = survey_nvidia,
          .access = access_nvidia,
          .choose_image = cuda_image_for,
          .explain_misfit = cuda_misfit,
          .torch_builds = cuda_builds};
}

}  // namespace rrun
