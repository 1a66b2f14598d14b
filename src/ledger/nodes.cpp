#include "ledger/nodes.hpp"

#include <algorithm>
#include <tuple>

namespace rrun {
namespace {

// Lower comes first. When one node ends the others fail too, so a failure counts less than what was done to the run.
auto weight_as_cause(const RunRecord& node) {
  const Lifecycle& life = node.life;
  const auto order = {Outcome::kCancelled, Outcome::kLimit,   Outcome::kFailed, Outcome::kLost,
                      Outcome::kElsewhere, Outcome::kUnknown, Outcome::kNone,   Outcome::kSucceeded};
  const bool was_cut_down = life.outcome == Outcome::kLost && !node.node.stopped_by_other_node;
  return std::tuple(!was_cut_down, std::ranges::find(order, life.outcome) - order.begin(),
                    node.failure.rank_failed_at.value_or(kNever), life.ended_at.value_or(kNever));
}

void merge(Request& whole, const Request& part, Stage stage) {
  if (stage <= Stage::kRunning) whole.answered = std::min(whole.answered, part.answered);
  if (!whole.problem) whole.problem = part.problem;
}

}  // namespace

std::string node_run_id(const std::string& lead_id, int node) {
  return node == 0 ? lead_id : fmt::format("{}n{}", lead_id, node);
}

std::string results_of_node(const std::string& lead_results, int node) {
  return node == 0 ? lead_results : fmt::format("{}/node-{}", lead_results, node);
}

RunRecord further_node(RunRecord lead, int node) {
  lead.node.lead_id = lead.id;
  lead.node.number = node;
  lead.machine_id = lead.id = node_run_id(lead.id, node);
  lead.job.results = results_of_node(lead.job.results, node);
  return lead;
}

RunRecord combine_nodes(const std::vector<RunRecord>& nodes) {
  const auto later_of = [](std::optional<Instant> one, std::optional<Instant> other) {
    return one && other ? std::max(one, other) : std::nullopt;
  };
  RunRecord whole = nodes.front();
  if (nodes.size() == 1) return whole;
  const RunRecord& cause = *std::ranges::min_element(nodes, {}, weight_as_cause);
  Lifecycle& life = whole.life;
  life.outcome = cause.life.outcome;
  life.job_exit_code = cause.life.job_exit_code;
  life.error = cause.life.error;
  if (life.error && life.outcome != Outcome::kLimit)
    life.error.message = fmt::format("node {}: {}", cause.node.number, life.error.message);
  whole.failure.rank = cause.failure.rank;
  whole.failure.diagnosis = cause.failure.diagnosis;
  whole.requests.fetch.answered = whole.requests.fetch.asked;
  whole.requests.extend.answered = whole.requests.extend.asked;
  whole.totals.result_files = whole.totals.result_bytes = whole.totals.busy_files = 0;
  for (const RunRecord& node : nodes) {
    life.stage = std::min(life.stage, node.life.stage);
    if (node.controller.lacks_results()) whole.controller = node.controller;
    life.parked = life.parked || node.life.parked;
    life.queued = life.queued || node.life.queued;
    life.results_lost = life.results_lost || node.life.results_lost;
    life.ended_at = later_of(life.ended_at, node.life.ended_at);
    life.released_at = later_of(life.released_at, node.life.released_at);
    whole.attempt.start_failed =
        whole.attempt.start_failed || node.attempt.start_failed || (node.life.ended_at && !node.life.started_at);
    whole.totals.result_files += node.totals.result_files;
    whole.totals.result_bytes += node.totals.result_bytes;
    whole.totals.busy_files += node.totals.busy_files;
    if (!whole.health.stall_reason) whole.health.stall_reason = node.health.stall_reason;
    if (!whole.health.setback) whole.health.setback = node.health.setback;
    if (whole.totals.busy_names.empty()) whole.totals.busy_names = node.totals.busy_names;
    whole.health.needs_credentials = whole.health.needs_credentials || node.health.needs_credentials;
    if (whole.failure.diagnosis.empty()) whole.failure.diagnosis = node.failure.diagnosis;
    merge(whole.requests.fetch, node.requests.fetch, node.life.stage);
    merge(whole.requests.extend, node.requests.extend, node.life.stage);
  }
  return whole;
}

}  // namespace rrun
