#pragma once

#include <filesystem>

#include "job/job.hpp"
#include "request/options.hpp"

namespace rrun {

// The one place where settings become a checked job. Later settings win; those of an option that repeats add up.
LaunchRequest build_request(const Settings& settings, const std::filesystem::path& working_folder);

// The same for `rrun dev`, which has no command of the user's.
LaunchRequest build_dev_request(Settings settings, const std::filesystem::path& working_folder, bool jupyter);

}  // namespace rrun
