#pragma once

#include <optional>
#include <string_view>

#include "accel/vendor.hpp"

// The default image for each vendor. `driver` is empty while it is unknown; the result, if no image is known to fit.
namespace rrun {

std::optional<ImageChoice> gaudi_image(std::string_view driver, std::string_view architecture);
std::optional<ImageChoice> nvidia_image(std::string_view driver, std::string_view architecture);
std::optional<ImageChoice> cpu_image(std::string_view driver, std::string_view architecture);

}  // namespace rrun
