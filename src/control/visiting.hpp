#pragma once

#include <string>
#include <vector>

#include "ledger/ledger.hpp"
#include "target/discovery.hpp"

// Runs that this computer finds in the account. See docs/internals/away.md.
namespace rrun {

// For `Sharing::computer`. Two computers may have the same host name.
std::string name_for_this_computer();
std::string host_of_computer(const std::string& name);

// The regions of `scope`, and those in which the ledger has something.
Discovery discover_with_ledger(Ledger& ledger, const SearchScope& scope, const CancelCheck& cancel_check);

inline std::string run_id_of(const FoundMachine& found) { return node_run_id(found.lead_id, found.node); }

// Enters a machine that was found by its tags into the ledger, and with it the `whole` that it is a part of. Returns
// the id of its node's run.
std::string adopt(Ledger& ledger, const FoundMachine& found, const CancelCheck& cancel_check);

// Makes the job of another computer's record one for this computer, which has only its own folders and credentials.
void make_local(Job& job, const std::string& results, const std::string& profile);

// Has a visitor stop only looking, at all that belongs to the same launch as the run.
void want_results(Ledger& ledger, const RunRecord& run);

}  // namespace rrun
