#pragma once

#include <span>

#include "ledger/ledger.hpp"

// A stage is one member of its pipeline, or with a matrix, several in a row.
namespace rrun {

template <class Members>
auto stages_of(Members& members) {
  std::vector<decltype(std::span(members))> stages;
  for (auto first = members.begin(); first != members.end();) {
    const auto end =
        std::find_if(first, members.end(), [&](auto& each) { return each.stage_name() != first->stage_name(); });
    stages.emplace_back(std::exchange(first, end), end);
  }
  return stages;
}

// The members of the stage that begins with the one of that number. None past the last.
std::vector<Member> stage_at(Ledger& ledger, const std::string& pipeline_id, int number);

// Marks the best of a stage's trials, which are all over, unless one is marked. Says why if there is none.
Problem mark_best(Ledger& ledger, std::span<Member> trials);

// The member whose results the next stage gets.
const Member& outcome_of(std::span<const Member> stage);

}  // namespace rrun
