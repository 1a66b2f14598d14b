#pragma once

// What commands ask of a run. The supervisor carries it out, so each of these only writes the wish down.

#include <string>

#include "ledger/ledger.hpp"

namespace rrun {

// Each takes the ids of all nodes that are meant.
void request_cancel(const Home& home, const Words& run_ids);

// Notes that the user wants the run, its machine and its members seen to. See `Requests::asked_for_at`.
void ask_for(Ledger& ledger, const std::string& run_id);

// These return the number that the supervisor's answer will carry.
int request_fetch(Ledger& ledger, const Words& run_ids);

// New totals, as the user wrote them; a leading + adds to the present one. Empty leaves it as it is.
struct Extension {
  std::string max_time;
  std::string max_cost;
  std::string disk;
  double for_controller = 0;  // its part of the new cap
};
void require_known_limits(const RunRecord& run);
void raise_limits(Limits& limits, const Extension& extension);
int request_extension(Ledger& ledger, const Words& run_ids, const Extension& extension);

// The supervisor's answer. With a `problem`, the limits go back to what they were.
void answer_extension(RunRecord& run, int asked, const Problem& problem);
inline constexpr const char* kTooLateToExtend = "it is too late: the job has ended or is being stopped";

// Has a dev machine start again if it is parked, after `change` to its record.
int request_resume(Ledger& ledger, const std::string& run_id, const std::function<void(RunRecord&)>& change);
int request_parking(Ledger& ledger, const std::string& run_id);

// Gives up the run's job and results, so that its machine is released next.
void discard(Ledger& ledger, const std::string& run_id);

// Whether only the time limit of its place in a queue ends it.
bool has_limit_of_queue(const Job& job);

}  // namespace rrun
