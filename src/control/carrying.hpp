#pragma once

#include <vector>

#include "job/payload.hpp"
#include "ledger/ledger.hpp"

namespace rrun {

// The jobs that a run, a sweep or a pipeline has yet to start.
std::vector<Job> jobs_to_come(Ledger& ledger, const RunRecord& root);

// Gives the `payload` of a controller the secrets of `jobs`. See job/carried.hpp.
void carry_secrets(Payload& payload, const std::vector<Job>& jobs, const CancelCheck& cancel_check);

// As this process's environment gives it, for a run whose launch is past.
Payload payload_for(Ledger& ledger, const RunRecord& run);

}  // namespace rrun
