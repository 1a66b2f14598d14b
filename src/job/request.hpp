#pragma once

#include <filesystem>

#include "job/job.hpp"
#include "job/options.hpp"

namespace rrun {

// The one place where settings become a checked job. Later settings win; those of an option that repeats add up.
LaunchRequest build_request(const Settings& settings, const std::filesystem::path& working_folder);

}  // namespace rrun
