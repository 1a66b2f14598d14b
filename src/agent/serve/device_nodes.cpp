#include "agent/serve/device_nodes.hpp"

#include "accel/tool_output.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

std::string if_there(const std::string& node) { return path_exists(node) ? node : ""; }

// The number in a node's name is the card's index on most machines, and only the driver knows on which it is not.
std::string nvidia_node(const Device& card) {
  constexpr std::string_view kLabel = "Device Minor:";
  int minor = card.index;
  for (const fs::path& folder : items_in("/proc/driver/nvidia/gpus")) {
    const std::string facts = read_if_any(folder / "information", kMiB);
    if (const auto at = facts.find(kLabel); at != std::string::npos && contains(facts, card.address))
      minor = leading_number(facts.substr(at + kLabel.size())).value_or(minor);
  }
  return if_there(fmt::format("/dev/nvidia{}", minor));
}

std::string render_node(const Device& card) {
  std::error_code missing;
  return fs::canonical(fmt::format("/dev/dri/by-path/pci-{}-render", to_lower(card.address)), missing);
}

}  // namespace

void find_device_nodes(Inventory& machine) {
  const bool is_nvidia = machine.vendor == "nvidia";
  for (Device& device : machine.devices) device.node = is_nvidia ? nvidia_node(device) : render_node(device);
  if (!is_nvidia || !path_exists("/dev/nvidiactl")) return;
  // Until a program has used CUDA since the boot, this one is missing.
  if (!path_exists("/dev/nvidia-uvm")) run_to_end({{"nvidia-modprobe", "-u", "-c=0"}}, 60s);
  machine.shared_nodes = those_of(Words{"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"},
                                  [](const std::string& node) { return path_exists(node); });
}

}  // namespace rrun::agent
