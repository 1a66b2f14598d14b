#pragma once

#include <vector>

#include "agent/slurm/records.hpp"

namespace rrun::agent::slurm {

// Writes each run's order, and calls sbatch once for all. `connection` has to be the newest of `lead`.
void submit(const RunFolder& lead, const wire::Submit& request, std::vector<wire::Enlist> runs,
            std::uint64_t connection);

// If sbatch may have been called and its answer is not on record, finds out. After that the run has a ticket only if
// it has a job.
void settle_submission(const JobFolder& lead);

// Whether sbatch, which has failed with these words, has certainly submitted nothing.
bool is_refusal(std::string_view errors);

// `runs` are those of each job in turn, node by node.
std::string batch_script(const fs::path& agent, const fs::path& home, int nodes, const Words& runs,
                         const std::string& sealed);

}  // namespace rrun::agent::slurm
