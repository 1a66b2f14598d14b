#pragma once

#include <string>

#include "ledger/ledger.hpp"

// How those who share a --store see each other's runs. Nothing in these records leads to a machine or a secret.
namespace rrun {

// For the run's machine, which adds how the job stands.
std::string record_to_share(Ledger& ledger, const RunRecord& run);

// The last word on all that was launched as `root_id`. If it cannot be written, its machines' records stand.
void share_final_record(Ledger& ledger, const std::string& root_id);

// Fills an empty ledger.
void read_shared_records(Ledger& ledger, const std::string& store, const CloudOptions& cloud,
                         const CancelCheck& cancel_check);

// For a run of such a ledger: the logs and the metrics of all its parts.
void read_for_report(Ledger& ledger, const RunRecord& run, const CancelCheck& cancel_check);

}  // namespace rrun
