#pragma once

#include <optional>
#include <string>

#include "control/supervisor_process.hpp"
#include "job/budget.hpp"
#include "job/payload.hpp"
#include "ledger/ledger.hpp"
#include "project/project_plan.hpp"
#include "target/registry.hpp"

namespace rrun {

// All that is known before anything is created. --dry-run stops here.
struct LaunchPlan : Proposal {
  RunRecord run;
  Payload payload;
  ProjectPlan files;
  std::optional<Budget> budget;  // if it bills: that of the dearest choice
  std::string reuse_key;         // of a kept machine that it may take
  std::string kept_instance;     // the one that it will take, unless another launch is quicker
  fs::path earlier_snapshot;
  fs::path ready_snapshot;  // if the folder was captured before
  bool is_dry_run = false;
};

LaunchPlan plan_launch(const LaunchRequest& request, RunKind kind, const Home& home, const CancelCheck& cancel_check);

// For `Payload::login`. Nothing if the launch has another way to its host.
std::shared_ptr<EarlyLogin> log_in_early(Ledger& ledger, const Job& job);

// The two halves of that, for the members of a series.
LaunchPlan plan_run(const Job& job);
void plan_machine(LaunchPlan& plan, const Home& home, const CancelCheck& cancel_check);

// Sets `plan.budget` anew, after a change to its limits.
void plan_spending(LaunchPlan& plan);

std::vector<Records> records_of_nodes(const LaunchPlan& plan);

// Refuses to pay for a GPU that the project's torch cannot use, or adds a warning where that is less certain.
void check_torch_fits(const LaunchPlan& plan, ProjectPlan& files);

// Puts the results folder in the place of each run:RUN, and returns the size of all that has to be uploaded.
std::uint64_t resolve_inputs(Job& job, const Home& home);

// Captures the folder, enters the run in the ledger, and starts a supervisor for each node.
// `also` is written to the ledger together with the run.
std::vector<SupervisorProcess> launch(Ledger& ledger, const LaunchPlan& plan, const CancelCheck& cancel_check,
                                      const std::function<void()>& also = {});

// The same without supervisors. Returns their locks, node by node.
std::vector<Fd> enter_run(Ledger& ledger, const LaunchPlan& plan, const CancelCheck& cancel_check,
                          const std::function<void()>& also);

// With what `Snapshot::add_large_files` has returned.
void warn_if_not_copied(const RunFiles& files, const Words& paths);

fs::path default_results_folder(const std::string& run_id);

// Fails now, rather than after the job, if results could not be written there.
void check_results_folder(const fs::path& folder);

}  // namespace rrun
