#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accel/device.hpp"

namespace rrun {

// A container image that suits a machine, and the Python packages whose releases suit that image.
struct ImageChoice {
  std::string image;
  std::string packages;
  Words lacks;  // programs that a training job may call, and that rrun then fetches
  Variables variables;
};

// Which builds of torch from the public indexes run on a machine.
struct TorchBuilds {
  std::optional<int> newest_cuda;  // its major release, 0 for none. Nothing if any will do
  std::string backend = "auto";    // for uv, which by itself looks only at the driver
};

// All that differs between accelerator vendors. Each has a file of its own.
struct Vendor {
  std::string id;  // the value of RRUN_ACCELERATOR

  std::string runtime;  // the container runtime that Docker must know, if any
  std::string runtime_package;
  std::string runtime_fault_variable;  // where a runtime that has failed says why, in a container that starts anyway

  // Subsets must be aligned blocks of 1, 2 or 4 modules.
  bool needs_module_groups = false;
  bool needs_neighbours = false;  // a subset must have no gaps

  // A device is held by whoever has this open, with {} for its index. Empty where daemons have it open too.
  std::string device_node;

  // The variables by which a scheduler or a user narrows the choice of devices, in the order in which they apply.
  Words limit_variables;
  // The devices that the value of one leaves, each with `given_as`.
  Devices (*within)(const Devices& devices, const std::string& limit) = nullptr;

  // Its builds of torch are on the public indexes and need only the driver, so --deps needs no image.
  bool has_public_wheels = false;

  Inventory (*survey)(const AskTool& ask);
  DeviceAccess (*access)(const DeviceGrant& grant);

  // Nothing if no image is known to fit. The driver may be unknown.
  std::optional<ImageChoice> (*choose_image)(const Inventory& machine, std::string_view architecture);

  // Why an image cannot work on a machine, as far as its name tells. Empty if it may.
  std::string (*explain_misfit)(const Inventory& machine, std::string_view image) = nullptr;

  TorchBuilds (*torch_builds)(const Inventory& machine) = [](const Inventory& /*machine*/) { return TorchBuilds(); };
};

Vendor nvidia_vendor();
Vendor neuron_vendor();
Vendor amd_vendor();
Vendor gaudi_vendor();

// In the order of detection; the last is "none", for machines with only CPUs.
const std::vector<Vendor>& all_vendors();
const Vendor& vendor_by_id(std::string_view id);
// A scheduler knows only the name of a type. Any that tells nothing is NVIDIA's.
std::string vendor_named_by(std::string_view type);

// The devices of the first vendor that has any; else the first fault; else none.
Inventory survey_machine(const AskTool& ask);

// The driver's version, where the name of a machine's system image gives it.
std::string driver_in_image_name(std::string_view name);

}  // namespace rrun
