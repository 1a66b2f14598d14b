#pragma once

// --resume. The new run's results begin as a copy of the earlier run's, and from there on it is like a relaunch: they
// are restored into the job's folder, and change as the job changes them. So any run can be resumed in its turn.

#include "ledger/ledger.hpp"
#include "sync/results_folder.hpp"

namespace rrun {

// The run that `reference` names, if all of its results are on this computer. `option` is who asks.
RunRecord run_with_results(const Home& home, const std::string& reference, const std::string& option);

// What there is of one node's results. Fails if their folder is gone.
ResultsFolder::Held results_of(const Home& home, const RunRecord& run);

// Puts that run's id in `job.resume`. False if the job's results would go where those of that run are.
bool resolve_resume(Job& job, const Home& home);

// Warnings if the resolved run is probably not the one that the user meant by `reference`.
Words doubts_about_resume(const Job& job, const std::string& reference, const Home& home);

// For one node of a run whose folder has been captured.
void take_over_results(Ledger& ledger, const RunRecord& run);

}  // namespace rrun
