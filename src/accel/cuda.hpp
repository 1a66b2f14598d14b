#pragma once

// Which images and builds of torch run on an NVIDIA card with a driver.

#include <span>

#include "accel/vendor.hpp"

namespace rrun {

struct CudaImage {
  std::string_view architecture;
  int least_capability;
  int most_capability;
  int least_driver;
  std::string_view name;
};

// The first that fits is taken.
std::span<const CudaImage> cuda_images();

// See `Vendor`. A card or a driver that is not known is taken for a recent one.
std::optional<ImageChoice> cuda_image_for(const Inventory& machine, std::string_view architecture);
std::string cuda_misfit(const Inventory& machine, std::string_view image);
TorchBuilds cuda_builds(const Inventory& machine);

// Its GPU is a part of the processor, and has images and a container runtime of its own.
bool is_jetson(const Device& device);

}  // namespace rrun
