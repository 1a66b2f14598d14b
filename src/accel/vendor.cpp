#include "accel/vendor.hpp"

#include <algorithm>

#include "accel/cuda.hpp"
#include "accel/tool_output.hpp"

namespace rrun {
namespace {

Vendor no_vendor() {
  return {.id = "none",
          .survey = [](const AskTool&) { return Inventory(); },
          .access = [](const DeviceGrant&) { return DeviceAccess(); },
          .choose_image = [](const Inventory&, std::string_view architecture) -> std::optional<ImageChoice> {
            if (architecture == "arm64") return ImageChoice{"python:3.12"};  // PyTorch has none for Arm
            return cuda_image_for({}, architecture);
          }};
}

}  // namespace

const std::vector<Vendor>& all_vendors() {
  static const std::vector<Vendor> kVendors = {nvidia_vendor(), neuron_vendor(), amd_vendor(), gaudi_vendor(),
                                               no_vendor()};
  return kVendors;
}

std::string vendor_named_by(std::string_view type) {
  const std::string name = to_lower(type);
  const bool is_instinct = name.size() > 2 && name.starts_with("mi") && name[2] >= '0' && name[2] <= '9';
  if (is_instinct || contains_any(name, {"amd", "instinct", "radeon"})) return "amd";
  if (contains_any(name, {"neuron", "trainium", "inferentia"})) return "neuron";
  return contains_any(name, {"gaudi", "hl225", "hl325"}) ? "gaudi" : "nvidia";
}

const Vendor& vendor_by_id(std::string_view id) {
  const auto found = std::ranges::find(all_vendors(), id, &Vendor::id);
  return found == all_vendors().end() ? all_vendors().back() : *found;
}

Inventory survey_machine(const AskTool& ask) {
  Inventory faulty;
  for (const Vendor& vendor : all_vendors()) {
    Inventory found = vendor.survey(ask);
    found.vendor = vendor.id;
    std::ranges::stable_sort(found.devices, {}, &Device::index);
    if (!found.devices.empty()) return found;
    if (faulty.fault.empty() && !found.fault.empty()) faulty = found;
  }
  if (!faulty.fault.empty())
    faulty.is_starting = is_one_of(trim(ask({"systemctl", "is-system-running"}).output), {"initializing", "starting"});
  return faulty;
}

std::string driver_in_image_name(std::string_view name) {
  constexpr std::string_view kLabel = "SynapseAI ";
  const auto at = name.find(kLabel);
  return at == std::string_view::npos ? "" : leading_version(name.substr(at + kLabel.size()));
}

}  // namespace rrun
