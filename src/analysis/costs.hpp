#pragma once

#include <set>

#include "ledger/ledger.hpp"
#include "ledger/spending.hpp"

namespace rrun {

// What all runs of the ledger have cost, in rows.
struct CostRow {
  std::string key;
  std::set<std::string> runs;  // as users see them: a sweep, or a run on many nodes, is one
  Spending spending;
};

enum class CostsBy { kRun, kName, kType, kDay, kOwner };

// In the order of first appearance. A day is one of this computer's clock. Runs that cost nothing are left out.
std::vector<CostRow> sum_costs(Ledger& ledger, CostsBy by, Instant since);

// The midnight at or before `instant`, by this computer's clock.
Instant start_of_day(Instant instant);

}  // namespace rrun
