#pragma once

// Where a project declares its dependencies.

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "job/job.hpp"

namespace rrun {

// The first file that the job's folder has, in the order of the manual. Empty if there is none.
fs::path find_declaration(const Job& job);

// The TOML of a script's PEP 723 header. Nothing if it has none.
std::optional<std::string> script_header(std::string_view script);

// The nearest `name` from `folder` upwards, within its repository. Empty if there is none.
fs::path nearest_file(fs::path folder, const char* name);

// A uv workspace has one lock, at its top. Empty unless `folder` is a member of one.
fs::path lock_of_workspace(const fs::path& folder);

}  // namespace rrun
