#pragma once

#include <filesystem>

#include "job/job.hpp"
#include "request/options.hpp"

namespace rrun {

// Of the settings that belong to named targets, keeps those of the one that `on` names, and puts its place in `on`.
Settings with_named_target(Settings settings);

// The one place where settings become a checked job. Later settings win; those of an option that repeats add up.
LaunchRequest build_request(const Settings& given, const std::filesystem::path& working_folder, bool is_stage = false);

// Whether it says which trials there are, or how they are run together.
bool is_of_a_sweep(const Setting& setting);

// The same for `rrun dev`, which has no command of the user's.
LaunchRequest build_dev_request(Settings settings, const std::filesystem::path& working_folder, bool jupyter);

}  // namespace rrun
