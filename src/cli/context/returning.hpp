#pragma once

#include "cli/context/following.hpp"

// What the commands share that return to a run after its launch.
namespace rrun::cli {

void bring_stored_results(Context& context, const std::string& run_id, bool also_if_lost);

// It also notes that the user has asked for the run.
Follower follower_for(Context& context, const std::string& run_id, Context::Shows shows);

// Ctrl-C leaves the run going.
int follow_to_end(Context& context, Follower& follower, const CancelCheck& meanwhile = {});

// The last words of a command that has done its part.
int conclude(Context& context, const RunRecord& run, const std::string& note);

// Applies --results. The results of another computer's run go to the folder in which they are first asked for.
RunRecord redirect_results(Context& context, const RunRecord& run);

// The run that the operand names, for a command that collects it when it ends.
RunRecord run_to_collect(Context& context);

}  // namespace rrun::cli
