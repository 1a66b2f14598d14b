#include "cli/views/metric_views.hpp"

#include <array>
#include <cmath>

#include "metrics/goal.hpp"
#include "text/table.hpp"

namespace rrun::cli {

std::string sparkline(const Curve& curve, std::size_t width) {
  constexpr std::array<std::string_view, 8> kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  if (curve.points.size() < 2) return {};
  const std::vector<Point> points = thinned(curve.points, width);
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const Point& point : points)
    std::tie(low, high) = std::pair(std::fmin(low, point.value), std::fmax(high, point.value));
  std::string line;
  for (const Point& point : points) {
    const double share = high > low ? (point.value / 2 - low / 2) / (high / 2 - low / 2) : 0;
    line += std::isnan(point.value + share)
                ? "!"
                : kBars.at(static_cast<std::size_t>(std::lround(share * (kBars.size() - 1))));
  }
  return line;
}

Words names_to_show(Words names, const std::string& metric, std::size_t most) {
  const std::string first = choose_goal(metric, names).value_or(Goal()).name;
  if (!std::ranges::all_of(names, is_side_metric))
    std::erase_if(names, [&](const std::string& name) { return name != first && is_side_metric(name); });
  std::ranges::stable_sort(
      names, {}, [&](const std::string& name) { return std::pair(name != first, better_by_name(name) == 0); });
  names.resize(std::min(names.size(), most));
  return names;
}

std::string metrics_text(const Curves& curves, const std::string& metric, std::size_t most) {
  constexpr std::size_t kWidth = 30;
  if (curves.empty()) return {};
  const std::vector<Words> rows = each_of(names_to_show(names_in(curves), metric, most), [&](const std::string& name) {
    const Curve& curve = curves.at(name);
    return Words{name, fmt::format("{:.5g}", curve.value), sparkline(curve, kWidth)};
  });
  const std::optional<Position> position = position_of(curves);
  const std::string where = position ? fmt::format(" at {} {:.10g}", printable(position->axis), position->at) : "";
  const std::string more =
      rows.size() < curves.size() ? fmt::format(" ({} of {}; --json has all)", rows.size(), curves.size()) : "";
  return fmt::format("Metrics{}{}\n{}", where, more, format_table(rows));
}

OrderedJson metric_fields(const Curves& curves) {
  constexpr std::size_t kMostPoints = 200;
  OrderedJson lines = OrderedJson::object();
  for (const auto& [name, curve] : curves) {
    const auto as_pair = [](const Point& point) {
      return OrderedJson{point.at, point.value};
    };  // NaN is written as null
    lines[name] = {{"axis", curve.axis}, {"points", each_of(thinned(curve.points, kMostPoints), as_pair)}};
  }
  const std::optional<Position> position = position_of(curves);
  return {{"metrics", last_values(curves)},
          {"step", position ? OrderedJson(position->at) : OrderedJson()},
          {"curves", lines}};
}

}  // namespace rrun::cli
