#pragma once

#include <optional>
#include <string>

#include "job/budget.hpp"
#include "job/payload.hpp"
#include "ledger/ledger.hpp"
#include "run/supervisor_process.hpp"
#include "sync/selection.hpp"

namespace rrun {

// All that is known before anything is created. --dry-run stops here.
struct LaunchPlan {
  RunRecord run;
  MachineRecord machine;
  Payload payload;
  Selection upload;
  std::optional<Budget> budget;  // on EC2
};

LaunchPlan plan_launch(const LaunchRequest& request, const Home& home, const Checkpoint& checkpoint);

// Captures the folder, enters the run in the ledger, and starts a supervisor for each node.
std::vector<SupervisorProcess> launch(Ledger& ledger, const LaunchPlan& plan, const Checkpoint& checkpoint);

// Where runs live on the user's own host.
std::string remote_dir_of(const Job& job, const Home& home);

fs::path default_results_folder(const std::string& run_id);

// Fails now, rather than after the job, if results could not be written there.
void check_results_folder(const fs::path& folder);

}  // namespace rrun
