#pragma once

// A run on many nodes is a run for each node, with a machine and a supervisor of its own, so that every promise holds
// for every node by the same code. The first, the lead, is the one that users see.

#include <string>
#include <vector>

#include "ledger/records.hpp"

namespace rrun {

std::string node_run_id(const std::string& lead_id, int node);

// The records of a further node, from those of the lead.
RunRecord further_node(RunRecord lead, int node);
std::string results_of_node(const std::string& lead_results, int node);

// The run as a whole: as far along as its slowest node, with the outcome of the node that caused the end.
RunRecord combine_nodes(const std::vector<RunRecord>& nodes);

}  // namespace rrun
