#pragma once

#include <optional>
#include <vector>

#include "analysis/run_metrics.hpp"
#include "cli/views/views.hpp"
#include "metrics/goal.hpp"

namespace rrun::cli {

// One trial of a sweep, or one stage of a pipeline, as it stands.
struct MemberView {
  int number = 0;
  std::string name;
  Words params;        // NAME=VALUE
  std::string state;   // a run's, or pending, cached or skipped
  std::string run_id;  // empty if it never ran
  std::string on;
  std::optional<int> exit_code;
  std::string error;
  std::optional<Durations> took;
  std::optional<double> cost;     // on a shared instance, its share
  std::optional<double> speedup;  // over the slowest that differs only in `devices` or `on`
  std::string results;
  std::string stage;           // that it is a trial of
  std::string metric;          // as --metric has it
  std::string why_behind;      // if it was stopped early
  bool has_succeeded = false;  // in this series or, if it is cached, in an earlier one

  // These need `Detail::kMetrics`.
  Metrics metrics;
  std::optional<Position> position;
  std::string curve;             // of the metric that ranks, as a sparkline
  bool has_logged_goal = false;  // if only as NaN
  bool is_best = false;

  // Against the mean of the trials that ran to their end.
  std::optional<Seconds> saved;
  std::optional<double> saved_usd;
};

enum class Detail { kState, kMetrics };  // metrics take longer to read

// A run that is no series has none.
std::vector<MemberView> member_views(Ledger& ledger, const RunRecord& series, Detail detail);

void add_metrics(Ledger& ledger, MemberView& member);

// What ranks the trials of the last group: of a sweep, or of a pipeline's last stage with a matrix.
std::optional<Goal> goal_of(const std::vector<MemberView>& members);

// Which trial is the best and by what, and what stopping early has saved.
Words verdict_lines(const std::vector<MemberView>& members);

// `key` is a metric, a parameter, "time" or "cost"; with - in front the largest comes first. Those that lack it go
// last.
void sort_members(std::vector<MemberView>& members, const std::string& key);

// With a heading. For people, or with plain numbers for a spreadsheet.
enum class Reader { kPerson, kProgram };
std::vector<Words> member_rows(const std::vector<MemberView>& members, Reader reader);

}  // namespace rrun::cli
