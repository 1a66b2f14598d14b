#pragma once

#include <string>
#include <vector>

#include "control/visiting.hpp"

// The user's runs that other computers have launched, from finding them in the account to a first look.
namespace rrun {

// The one that launched `found`, if it is still there.
const FoundMachine* controller_of(const FoundMachine& found, const Discovery& discovery);

// The machines of the one run that `reference` names, by node, or the one whose id it is. There may be none.
std::vector<FoundMachine> machines_named(const Discovery& discovery, const std::string& reference);

// The same, but says where it has looked if there is none.
std::vector<FoundMachine> pick_instances(const Discovery& discovery, const std::string& reference);

// Enters what `reference` names into the ledger, and returns its id once its machines have said how it stands. A parked
// one is not started for that.
std::string visit(Ledger& ledger, const Discovery& discovery, const std::string& reference,
                  const CancelCheck& cancel_check);

// Each run that the ledger lacks, as far as the tags and states of its machines tell.
std::vector<Records> runs_in_outline(Ledger& ledger, const Discovery& discovery, const CancelCheck& cancel_check);

}  // namespace rrun
