#include "accel/cuda.hpp"

#include <array>

#include "accel/tool_output.hpp"

namespace rrun {
namespace {

constexpr int kTuring = 75;  // the oldest that CUDA 13, and torch for CUDA 12.8, are built for
constexpr int kBlackwell = 100;
constexpr int kAnyLater = 999;

// PyTorch's runtime images have a C compiler, which Triton needs, from 2.10 on.
constexpr std::array<CudaImage, 7> kCudaImages = {{
    {"x86_64", 103, 103, 580, "pytorch/pytorch:2.11.0-cuda13.0-cudnn9-runtime"},  // 12.8's assembler lacks the B300
    {"x86_64", kTuring, kAnyLater, 525, "pytorch/pytorch:2.11.0-cuda12.8-cudnn9-runtime"},
    {"x86_64", 50, 72, 525, "pytorch/pytorch:2.11.0-cuda12.6-cudnn9-runtime"},
    {"x86_64", 37, 90, 450, "pytorch/pytorch:2.7.1-cuda11.8-cudnn9-devel"},
    {"arm64", 87, 87, 0, "nvcr.io/nvidia/pytorch:25.05-py3-igpu"},  // Jetson Orin
    {"arm64", 103, kAnyLater, 580, "nvcr.io/nvidia/pytorch:25.10-py3"},
    {"arm64", kTuring, kAnyLater, 0, "nvcr.io/nvidia/pytorch:25.05-py3"},
}};

int first_driver_for_cuda(int major) { return major >= 13 ? 580 : major == 12 ? 525 : 450; }

int driver_of(const Inventory& machine) { return leading_number(machine.driver).value_or(kAnyLater); }

// Before the launch, and with a driver before 510, there is only the name to go by.
int capability_of(const Device& card) {
  static const std::map<std::string, int> kByModel = {{"k80", 37},  {"m60", 52},  {"p40", 61},   {"p100", 60},
                                                      {"v100", 70}, {"orin", 87}, {"b200", 100}, {"b300", 103}};
  if (card.capability > 0) return card.capability;
  for (const auto& [model, capability] : kByModel) {
    if (contains(to_lower(card.name), model)) return capability;
  }
  return 80;
}

// A workstation may have an old card for its screens, so the newest counts.
int capability_of(const Inventory& machine) {
  int newest = machine.devices.empty() ? capability_of(Device()) : 0;
  for (const Device& card : machine.devices) newest = std::max(newest, capability_of(card));
  return newest;
}

}  // namespace

std::span<const CudaImage> cuda_images() { return kCudaImages; }

std::optional<ImageChoice> cuda_image_for(const Inventory& machine, std::string_view architecture) {
  const int capability = capability_of(machine);
  for (const CudaImage& image : kCudaImages) {
    if (image.architecture != architecture || capability < image.least_capability ||
        capability > image.most_capability || driver_of(machine) < image.least_driver)
      continue;
    if (!image.name.starts_with("pytorch/")) return ImageChoice{std::string(image.name)};
    // Their Python is the system's, which turns pip away unless it is told otherwise.
    return ImageChoice{.image = std::string(image.name),
                       .lacks = {"git", "g++"},
                       .variables = {{"PIP_BREAK_SYSTEM_PACKAGES", "1"}, {"UV_BREAK_SYSTEM_PACKAGES", "1"}}};
  }
  return std::nullopt;
}

// NVIDIA's own images can bring a newer driver library along, so only PyTorch's are judged.
std::string cuda_misfit(const Inventory& machine, std::string_view image) {
  const auto at = contains(image, "pytorch/pytorch:") ? image.find("-cuda") : std::string_view::npos;
  const std::string version = at == std::string_view::npos ? "" : leading_version(image.substr(at + 5));
  const auto major = leading_number(version);
  if (!major) return {};
  if (driver_of(machine) < first_driver_for_cuda(*major)) {
    return fmt::format("the NVIDIA driver is {}, and the image's CUDA {} needs {} or newer", machine.driver, *major,
                       first_driver_for_cuda(*major));
  }
  const std::pair release(*major, leading_number(version.substr(version.find('.') + 1)).value_or(0));
  const int card = capability_of(machine);
  if ((card >= kTuring || *major < 13) && (card < kBlackwell || release >= std::pair(12, 8))) return {};
  return fmt::format("the image's CUDA {} has no code for a card of compute capability {}.{}", version, card / 10,
                     card % 10);
}

TorchBuilds cuda_builds(const Inventory& machine) {
  if (driver_of(machine) < first_driver_for_cuda(12)) return {11};
  if (capability_of(machine) < kTuring) return {12, "cu126"};
  return driver_of(machine) < first_driver_for_cuda(13) ? TorchBuilds{12} : TorchBuilds();
}

bool is_jetson(const Device& device) { return contains_any(to_lower(device.name), {"nvgpu", "orin", "tegra"}); }

}  // namespace rrun
