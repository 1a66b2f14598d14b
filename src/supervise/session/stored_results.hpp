#pragma once

#include "ledger/ledger.hpp"
#include "supervise/session/session.hpp"
#include "target/machine.hpp"

namespace rrun {

// Reading back what a machine has written to --store.

// For a supervisor whose machine is parked or gone. True if the run is now collected. From a machine that is gone it
// takes whatever there is.
bool collect_from_store(Session& session, Presence presence);

// Records the run as collected, without copying anything, if the store has all of it.
bool note_if_stored(Ledger& ledger, const std::string& run_id, Machine& machine);

// For commands: copies what is only in the store, if no supervisor is at work on the run.
enum class Portion { kLogs, kAll };
void bring_from_store(Ledger& ledger, const std::string& run_id, Portion portion, const CancelCheck& cancel_check);

// The records of a run that no ledger knows, as far as the store tells.
RunRecord find_in_store(const std::string& store, const std::string& run_id, const CloudOptions& cloud,
                        const CancelCheck& cancel_check);

}  // namespace rrun
