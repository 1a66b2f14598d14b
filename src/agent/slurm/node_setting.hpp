#pragma once

#include "agent/keep/notifier.hpp"
#include "agent/slurm/records.hpp"

namespace rrun::agent::slurm {

// Takes from our environment what describes the step that we are in. PyTorch Lightning, Open MPI and others would take
// the job for one of its tasks.
void forget_the_step();

// Confines the job to the devices that Slurm has granted, whatever it was given, and hands it Slurm's variables.
// Returns those devices, as far as a status tool tells.
Inventory fit_to_node(wire::Start& start);

// Posts the end of the run, or of all of its series, unless its computer is there to do so. True if it has.
bool notify_unless_attended(const Notifier& notifier, const JobFolder& folder, const wire::Submit& submit,
                            const RunState& state, const CancelCheck& keep_alive);

}  // namespace rrun::agent::slurm
