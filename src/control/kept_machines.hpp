#pragma once

#include <optional>

#include "ledger/ledger.hpp"
#include "target/registry.hpp"

namespace rrun {

// Machines that --keep has left idle, as the ledger knows them.

// Equal for jobs that can use the same machine.
std::string reuse_key_of(const Job& job, const Account& account = {});

bool is_waiting_for_a_run(const MachineRecord& machine);
std::optional<MachineRecord> find_kept_machine(Ledger& ledger, const std::string& reuse_key);

// Turns the records of a launch into those of the successor, if such a machine is still free. Call it in a transaction.
void take_kept_machine(Ledger& ledger, const std::string& reuse_key, RunRecord& run, MachineRecord& machine);

// Whether this run is still the one that has to end its machine.
bool is_in_charge(const RunRecord& run, const MachineRecord& machine);

// Where a kept machine's last snapshot waits to be built on.
inline fs::path kept_snapshot(const Home& home, const MachineRecord& machine) {
  return home.machine(machine.shared_id()) / "snapshot";
}

}  // namespace rrun
