#pragma once

#include <filesystem>

#include "base/text.hpp"

namespace rrun {

using Variables = std::map<std::string, std::string>;

Variables current_environment();

// Of two NAME=VALUE with one name the later wins.
Variables variables_in(const Words& assignments);

// The value of a variable that configures something; an empty one counts as unset.
std::optional<std::string> environment_value(const std::string& name);

std::filesystem::path home_folder();

// An absolute, normal path with no slash at the end. A leading ~/ is the home folder.
std::filesystem::path resolve_path(const std::string& path, const std::filesystem::path& relative_to);

std::string host_name();

// The file that this process runs.
std::filesystem::path own_executable();

}  // namespace rrun
