#include "accel/images.hpp"

#include <fmt/core.h>

#include <array>

#include "base/units.hpp"

namespace rrun {
namespace {

constexpr const char* kPyTorchImage = "pytorch/pytorch:2.9.1-cuda12.8-cudnn9-runtime";

struct GaudiRelease {
  std::string_view release;
  std::string_view ubuntu;
  std::string_view torch;
  std::string_view optimum_habana;
};

// From Intel's support matrices and optimum-habana's releases, oldest first.
constexpr std::array<GaudiRelease, 37> kGaudiReleases = {{
    {"1.4.0", "20.04", "1.10.2", "1.0.1"},   {"1.4.1", "20.04", "1.10.2", "1.0.1"},
    {"1.5.0", "20.04", "1.11.0", "1.1.2"},   {"1.6.0", "20.04", "1.12.0", "1.2.3"},
    {"1.6.1", "20.04", "1.12.0", "1.2.3"},   {"1.7.0", "20.04", "1.12.0", "1.3.3"},
    {"1.7.1", "20.04", "1.13.0", "1.3.3"},   {"1.8.0", "20.04", "1.13.1", "1.4.2"},
    {"1.9.0", "20.04", "1.13.1", "1.5.1"},   {"1.10.0", "20.04", "2.0.1", "1.6.1"},
    {"1.11.0", "20.04", "2.0.1", "1.7.5"},   {"1.12.0", "20.04", "2.0.1", "1.8.2"},
    {"1.12.1", "20.04", "2.0.1", "1.8.2"},   {"1.13.0", "20.04", "2.1.0", "1.9.0"},
    {"1.14.0", "22.04", "2.1.1", "1.10.4"},  {"1.15.0", "22.04", "2.2.0", "1.11.1"},
    {"1.15.1", "22.04", "2.2.0", "1.11.1"},  {"1.15.3", "22.04", "2.2.0", "1.11.1"},
    {"1.16.0", "22.04", "2.2.2", "1.12.1"},  {"1.16.1", "22.04", "2.2.2", "1.12.1"},
    {"1.16.2", "22.04", "2.2.2", "1.12.1"},  {"1.17.0", "22.04", "2.3.1", "1.13.2"},
    {"1.17.1", "22.04", "2.3.1", "1.13.2"},  {"1.18.0", "22.04", "2.4.0", "1.14.1"},
    {"1.19.0", "22.04", "2.5.1", "1.15.0"},  {"1.19.1", "22.04", "2.5.1", "1.15.0"},
    {"1.19.2", "22.04", "2.5.1", "1.15.0"},  {"1.20.0", "22.04", "2.6.0", "1.18.0"},
    {"1.21.0", "22.04", "2.6.0", "1.18.1"},  {"1.21.1", "22.04", "2.6.0", "1.18.1"},
    {"1.21.2", "22.04", "2.6.0", "1.18.1"},  {"1.21.3", "22.04", "2.6.0", "1.18.1"},
    {"1.21.4", "22.04", "2.6.0", "1.18.1"},  {"1.22.0", "22.04", "2.7.1", "1.19.1"},
    {"1.23.0", "22.04", "2.9.0", "1.20.0"},  {"1.24.0", "24.04", "2.10.0", "1.21.0"},
    {"1.24.1", "24.04", "2.11.0", "1.21.1"},
}};

std::string_view release_line(std::string_view version) { return version.substr(0, version.find('.', 2)); }

}  // namespace

// The image must match the driver in major and minor version; the patch level may differ.
std::optional<ImageChoice> gaudi_image(std::string_view driver, std::string_view /*architecture*/) {
  const GaudiRelease* fit = nullptr;
  for (const GaudiRelease& row : kGaudiReleases) {
    if (release_line(row.release) == release_line(driver) && (fit == nullptr || fit->release != driver)) fit = &row;
  }
  if (fit == nullptr) return std::nullopt;
  return ImageChoice{fmt::format("vault.habana.ai/gaudi-docker/{}/ubuntu{}/habanalabs/pytorch-installer-{}:latest",
                                 fit->release, fit->ubuntu, fit->torch),
                     fmt::format("optimum-habana=={}", fit->optimum_habana)};
}

std::string gaudi_misfit(std::string_view driver, std::string_view image) {
  const Words parts = split(image, '/');
  const bool is_intels = parts.size() > 2 && parts[1] == "gaudi-docker";
  if (!is_intels || driver.empty() || release_line(parts[2]) == release_line(driver)) return {};
  const auto fitting = gaudi_image(driver, "");
  return fmt::format(
      "The Gaudi driver is release {} and the image is for {}, so acquiring a device will probably fail.{}", driver,
      parts[2], fitting ? " This one fits: " + fitting->image : "");
}

std::optional<ImageChoice> nvidia_image(std::string_view driver, std::string_view architecture) {
  constexpr double kFirstCuda12Driver = 525;
  if (architecture == "arm64") return ImageChoice{"nvcr.io/nvidia/pytorch:25.05-py3"};
  const double major = parse_number(driver.substr(0, driver.find('.'))).value_or(kFirstCuda12Driver);
  return ImageChoice{major >= kFirstCuda12Driver ? kPyTorchImage : "pytorch/pytorch:2.7.1-cuda11.8-cudnn9-runtime"};
}

// PyTorch publishes no image for Arm.
std::optional<ImageChoice> cpu_image(std::string_view /*driver*/, std::string_view architecture) {
  return ImageChoice{architecture == "arm64" ? "python:3.12" : kPyTorchImage};
}

}  // namespace rrun
