#pragma once

#include "cli/context/context.hpp"

namespace rrun::cli {

// Follows a run until its machine is released, prints its closing lines, and returns its exit status.
int follow_and_summarise(Context& context, Follower& follower, bool wait_cleanup, const CancelCheck& cancel_check);

// Tells the events file, and stdout under --json, where a run stands as the command returns.
void publish_state(Context& context, const RunRecord& run);

// Says where the local files are that the run's results have taken the place of, if there are any.
void tell_of_replaced_files(Context& context, const RunRecord& run);

}  // namespace rrun::cli
