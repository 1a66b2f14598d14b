#pragma once

#include <optional>
#include <string>

#include "job/budget.hpp"
#include "job/payload.hpp"
#include "ledger/ledger.hpp"
#include "control/supervisor_process.hpp"
#include "sync/selection.hpp"

namespace rrun {

// All that is known before anything is created. --dry-run stops here.
struct LaunchPlan {
  RunRecord run;
  MachineRecord machine;
  Payload payload;
  Selection upload;
  std::optional<Budget> budget;  // on EC2: that of the dearest alternative
  std::string fit;               // of a kept machine that it may take
  std::string kept_instance;     // the one that it will take, unless another launch is quicker
  fs::path earlier_snapshot;
  fs::path ready_snapshot;  // if the folder was captured before
};

LaunchPlan plan_launch(const LaunchRequest& request, RunKind kind, const Home& home, const Checkpoint& checkpoint);

// The two halves of that, for the members of a series.
LaunchPlan plan_run(const Job& job);
void plan_machine(LaunchPlan& plan, const Home& home, const Checkpoint& checkpoint);

// Puts the results folder in the place of each run:RUN, and returns the size of all that has to be uploaded.
std::uint64_t resolve_inputs(Job& job, const Home& home);

// Captures the folder, enters the run in the ledger, and starts a supervisor for each node.
// `also` is written to the ledger together with the run.
std::vector<SupervisorProcess> launch(Ledger& ledger, const LaunchPlan& plan, const Checkpoint& checkpoint,
                                      const std::function<void()>& also = {});

// With what `Snapshot::add_large_files` has returned.
void warn_if_not_copied(const RunFiles& files, const Words& paths);

// Where runs live on the user's own host.
std::string remote_dir_of(const Job& job, const Home& home);

fs::path default_results_folder(const std::string& run_id);

// Fails now, rather than after the job, if results could not be written there.
void check_results_folder(const fs::path& folder);

}  // namespace rrun
