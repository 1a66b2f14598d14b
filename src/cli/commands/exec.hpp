#pragma once

#include "cli/context/context.hpp"

namespace rrun::cli {

// Runs `words`, or a shell, beside a run's job, on this command's own streams. Returns its exit status.
int exec_beside_job(Context& context, const RunRecord& run, const Words& words);

// The same with no input, and only stderr.
int exec_unattended(Context& context, const RunRecord& run, const Words& words);

bool has_terminal();

}  // namespace rrun::cli
