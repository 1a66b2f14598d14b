#pragma once

#include <span>

#include "metrics/goal.hpp"

// --stop-early: asynchronous successive halving (Li et al., "A System for Massively Parallel Hyperparameter Tuning",
// 2020). It remembers nothing but the curves, so a supervisor and the nodes of a cluster can both go by it.
namespace rrun {

struct HalvingRule {
  std::string metric;  // as --metric has it, or empty
  double from_step = 0;
};

// What a trial has to show, at the points where trials are compared.
struct Showing {
  enum class State { kRunning, kSucceeded, kStopped };  // one that has failed has no showing

  State state = State::kRunning;
  Goal goal;
  std::string axis;
  std::vector<Point> rungs;  // that it has passed
  Point last;
};

// With no goal's name if it has not logged one yet.
Showing showing_of(const Curves& curves, const HalvingRule& rule);

// Why a running trial is to be stopped. Empty if it goes on.
std::string why_behind(const Showing& own, std::span<const Showing* const> others);

std::string encode_showing(const Showing& showing);
Showing decode_showing(std::string_view bytes);

}  // namespace rrun
