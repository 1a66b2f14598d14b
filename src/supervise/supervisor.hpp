#pragma once

#include <optional>
#include <string>

#include "job/payload.hpp"
#include "ledger/ledger.hpp"
#include "target/machine.hpp"
#include "supervise/session/policy.hpp"

namespace rrun {

// Takes a run from whatever stage it is at to its end. The caller holds the run's supervisor lock.
// What it cannot get past is recorded as the run's `trouble`, for the next supervisor to try again.
void supervise(Ledger& ledger, const std::string& run_id, Errand errand, const std::optional<Payload>& payload);

// Records what has become of an unattended machine, and changes nothing about it.
void note_presence(Ledger& ledger, const std::string& run_id, Provider& provider);

}  // namespace rrun
