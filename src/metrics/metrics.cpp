#include "metrics/metrics.hpp"

#include <cmath>

#include "base/text.hpp"

namespace rrun {

Metrics last_values(const Curves& curves) {
  Metrics metrics;
  for (const auto& [name, curve] : curves) {
    if (std::isfinite(curve.value)) metrics[name] = curve.value;
  }
  return metrics;
}

std::optional<Position> position_of(const Curves& curves) {
  const auto rank = [](const Position& position) { return std::pair(position.axis != "epoch", position.at); };
  std::optional<Position> furthest;
  for (const auto& [name, curve] : curves) {
    const Position own{curve.axis, curve.points.back().at};
    if (curve.axis != "line" && (!furthest || rank(own) > rank(*furthest))) furthest = own;
  }
  return furthest;
}

std::vector<Point> thinned(const std::vector<Point>& points, std::size_t most) {
  if (points.size() <= most) return points;
  const double spacing = (points.back().at - points.front().at) / static_cast<double>(most);
  std::vector<Point> spread;
  for (const Point& point : points) {
    if (spread.empty() || &point == &points.back() || std::abs(point.at - spread.back().at) >= spacing)
      spread.push_back(point);
  }
  if (spread.size() <= most) return spread;
  std::vector<Point> few;
  for (std::size_t at = 0; at < most; ++at) few.push_back(spread[at * (spread.size() - 1) / (most - 1)]);
  return few;
}

bool is_side_metric(std::string_view name) {
  const std::string_view own = name.substr(name.rfind('/') + 1);
  return is_one_of(own, {"lr", "total_flos", "epochs", "time", "timestamp", "hp_metric"}) || own.starts_with("lr-") ||
         contains_any(name, {"learning_rate", "grad_norm", "_runtime", "_time", "_per_second", "_samples", "_mem_",
                             "memory_", "num_input_tokens", "_vs_iterations"});
}

std::string diverged_loss(const Curves& curves) {
  for (const auto& [name, curve] : curves) {
    if (curve.has_had_nan && contains(to_lower(name), "loss") && !contains(name, "scale")) return name;
  }
  return {};
}

}  // namespace rrun
