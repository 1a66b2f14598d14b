#pragma once

#include <optional>
#include <string_view>

#include "accel/vendor.hpp"

// The default image for each vendor. `driver` is empty while it is unknown; the result, if no image is known to fit.
namespace rrun {

std::optional<ImageChoice> gaudi_image(std::string_view driver, std::string_view architecture);
std::optional<ImageChoice> nvidia_image(std::string_view driver, std::string_view architecture);
std::optional<ImageChoice> cpu_image(std::string_view driver, std::string_view architecture);

// Names both releases if one of Intel's images is for another than the driver's.
std::string gaudi_misfit(std::string_view driver, std::string_view image);

}  // namespace rrun
