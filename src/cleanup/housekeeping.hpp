#pragma once

// Work on runs that no supervisor attends to.

#include <string>
#include <vector>

#include "control/supervisor_process.hpp"
#include "control/visiting.hpp"
#include "ledger/ledger.hpp"
#include "ledger/nodes.hpp"
#include "target/registry.hpp"

namespace rrun {

// Asks their clouds, briefly, whether unattended instances have parked or ended. What cannot be asked stays as it was.
void refresh_unattended_runs(Ledger& ledger);

// Starts a supervisor for each run that only lacks its clean-up.
std::vector<SupervisorProcess> start_unfinished_clean_ups(Ledger& ledger);

// Those that are in charge of one, or of a part of one.
std::vector<RunRecord> runs_with_instances(Ledger& ledger);

// The instances that still cost money, and that the ledger is not in charge of.
std::vector<FoundMachine> untracked_instances(Ledger& ledger, const Discovery& discovery);

bool is_machine_id(const std::string& reference);

// `reference` names a run or is an instance's id.
std::optional<RunRecord> find_run_or_instance(Ledger& ledger, const std::string& reference);

// Fails if the credentials at hand are known to be for another account than the run's.
void refuse_other_account(Ledger& ledger, const std::string& run_id);

struct GcReport {
  struct Item {
    std::string id;  // of a run, a machine or an accessory
    std::string what;
  };
  std::vector<Item> cleaned;
  std::vector<Item> kept;
  std::vector<Item> failed;
};

// Finishes every unfinished clean-up. Live runs, uncollected results and unknown instances are only listed.
GcReport collect_garbage(Ledger& ledger, const SearchScope& scope, const CancelCheck& cancel_check);

// Deletes the local logs of runs that ended more than `age` ago, and the files that they have set aside. Their records
// and results stay. What is set aside and stays is listed.
void prune_logs(Ledger& ledger, Seconds age, GcReport& report);

// The folders in which a run, with its nodes and members, has set files aside. See sync/results_folder.hpp.
std::vector<fs::path> aside_folders(Ledger& ledger, const RunRecord& run);

}  // namespace rrun
