#pragma once

#include "ledger/ledger.hpp"
#include "metrics/goal.hpp"

namespace rrun {

// What the run itself has logged, as far as that has reached this computer. Nothing for an empty id.
Curves curves_of_run(Ledger& ledger, const std::string& run_id);

// One of several runs that are compared.
struct Contender {
  Metrics metrics;
  bool has_succeeded = false;
};

struct Ranking {
  std::optional<Goal> goal;
  std::optional<std::size_t> best;  // of those that have succeeded; of equals, the first
  Words names;                      // of all their metrics
};

// `metric` is as --metric has it, or empty.
Ranking rank(const std::vector<Contender>& contenders, const std::string& metric);

// Why a ranking has no goal.
Problem why_unranked(const Ranking& ranking, const std::string& metric);

}  // namespace rrun
