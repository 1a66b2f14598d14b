#include "metrics/halving.hpp"

#include <cmath>

#include "base/codec.hpp"

namespace rrun {

void name_keys(Point& it, Keys& key) {
  key("at", it.at);
  key("value", it.value);
}

void name_keys(Showing& it, Keys& key) {
  key("state", it.state);
  key("name", it.goal.name);
  key("better", it.goal.better);
  key("axis", it.axis);
  key("rungs", it.rungs);
  key("last", it.last);
}

namespace {

// One trial in so many goes on at each rung, and the next rung is so many times as far.
constexpr int kReduction = 3;

// The rungs are a trial's 3rd, 9th, 27th... value, found by its own cadence: trials with other batch sizes are at other
// steps after the same work. A rung has the mean of the last third, so that one noisy value decides little.
std::vector<Point> rungs_of(const std::vector<Point>& points, double from_step) {
  const auto second = std::ranges::find_if(points, [&](const Point& point) { return point.at > points[0].at; });
  if (second == points.end()) return {};
  const double cadence = second->at - points[0].at;
  const double origin = points[0].at - cadence;
  const double slack = cadence / 100;
  std::vector<Point> rungs;
  for (double span = std::max(kReduction * cadence, from_step - origin);; span *= kReduction) {
    const auto rung =
        std::ranges::find_if(points, [&](const Point& point) { return point.at + slack >= origin + span; });
    if (rung == points.end()) return rungs;
    double sum = rung->value;
    int count = 1;
    for (const Point& point : std::span(points.begin(), rung)) {
      if (point.at - slack <= origin + span - span / kReduction || std::isnan(point.value)) continue;
      sum += point.value;
      ++count;
    }
    rungs.push_back({rung->at, sum / count});
  }
}

}  // namespace

Showing showing_of(const Curves& curves, const HalvingRule& rule) {
  const std::optional<Goal> goal = choose_goal(rule.metric, names_in(curves));
  if (!goal) return {};
  const Curve& curve = curves.at(goal->name);
  return {
      .goal = *goal, .axis = curve.axis, .rungs = rungs_of(curve.points, rule.from_step), .last = curve.points.back()};
}

std::string why_behind(const Showing& own, std::span<const Showing* const> others) {
  using enum Showing::State;
  std::vector<const Showing*> peers(others.begin(), others.end());
  std::erase_if(peers, [&](const Showing* other) { return other->goal.name != own.goal.name; });
  // Until one has succeeded, a better name than that of a training metric may be yet to come.
  if (own.goal.name.empty() || !(own.goal.is_given || own.goal.is_held_out || has(peers, kSucceeded, &Showing::state)))
    return {};
  const auto is_over_there = [&](const Showing* other) {
    return other->state == kSucceeded && other->last.at == own.last.at;
  };
  if (own.rungs.empty() || std::ranges::any_of(peers, is_over_there)) return {};  // it may be saving its model

  const std::size_t rung = own.rungs.size() - 1;
  const auto merit = [&](const Showing& trial, const Point& point) {
    return std::isnan(point.value) || std::isnan(trial.last.value) ? -std::numeric_limits<double>::infinity()
                                                                   : own.goal.better * point.value;
  };
  // A good stretch that a trial has not kept up stops no other. So no trials stop each other in a ring, either.
  const auto is_better = [&](const Showing& other, std::size_t at, const Point& than) {
    const Point& latest = other.state == kSucceeded ? other.last : other.rungs.back();
    return std::min(merit(other, other.rungs[at]), merit(other, latest)) > merit(own, than);
  };
  // Better with less work, so that a poor first trial need not wait for another to come as far. It must also be better
  // with the same work, as some metrics get worse in every trial.
  const auto has_overtaken = [&](const Showing& other) {
    const std::size_t its = other.rungs.size() - 1;
    return !other.rungs.empty() && is_better(other, its, own.rungs[its]) && is_better(other, its, own.rungs[rung]) &&
           is_better(other, its, own.last);
  };
  const auto is_younger = [&](const Showing* other) { return other->rungs.size() <= rung; };
  std::erase_if(peers, [&](const Showing* other) { return is_younger(other) && !has_overtaken(*other); });
  const auto ahead = those_of(
      peers, [&](const Showing* other) { return is_younger(other) || is_better(*other, rung, own.rungs[rung]); });
  const std::size_t compared = peers.size() + 1;
  // One that was stopped has no final result, so it must not be what stops the last of the others.
  if (ahead.size() * kReduction < compared ||
      std::ranges::all_of(ahead, [](auto* other) { return other->state == kStopped; }))
    return {};
  const Point shown = std::isnan(own.last.value) ? own.last : own.rungs[rung];
  return fmt::format("at {} {:.10g} its {} was {:.4g}, behind {} of {} trials", own.axis, shown.at,
                     printable(own.goal.name), shown.value, ahead.size(), compared);
}

std::string encode_showing(const Showing& showing) { return to_cbor(showing); }
Showing decode_showing(std::string_view bytes) { return from_cbor<Showing>(bytes); }

}  // namespace rrun
