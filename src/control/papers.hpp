#pragma once

#include <string>

#include "ledger/ledger.hpp"

// The records that a supervisor leaves on a run's machine, from which other computers learn what the run is.
namespace rrun {

std::string papers_of(Ledger& ledger, const std::string& run_id);

// `papers` are those of all runs on the machine, whose terms for this one have `revision`. The launcher learns only of
// limits that another computer has raised. Any other also learns the job, and of a holder its guests.
void learn_from_papers(Ledger& ledger, const std::string& run_id, const Words& papers, int revision);

// As much of a member as a table of them shows.
Member in_outline(const Member& member);

}  // namespace rrun
