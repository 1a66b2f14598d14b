#include "metrics/source.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <filesystem>

#include "metrics/goal.hpp"

namespace rrun {
namespace {

constexpr std::size_t kMostMetrics = 100;  // of a file, and as many more that rrun knows
constexpr std::size_t kLongestMetricName = 100;
constexpr std::uint64_t kKeptPerDoubling = 256;
constexpr std::array<std::string_view, 7> kAxisKeys = {"step",      "global_step", "_step", "current_steps",
                                                       "iteration", "iter",        "epoch"};

// Transformers writes eval_loss to TensorBoard as eval/loss, and loss as train/loss.
bool is_of_transformers(const MetricSource& source) {
  const auto logs = [&](const char* name) { return source.tracks.contains(name); };
  return source.format == MetricFormat::kTensorBoard && logs("train/epoch") &&
         ((logs("train/grad_norm") && logs("train/learning_rate")) || logs("eval/samples_per_second") ||
          logs("train/train_runtime"));
}

Curves own_curves(const MetricSource& source) {
  const bool is_renamed = is_of_transformers(source);
  Curves curves;
  for (const auto& [tag, track] : source.tracks) {
    std::string name = tag;
    if (is_renamed && tag.starts_with("train/")) name.erase(0, 6);
    if (is_renamed && (tag.starts_with("eval/") || tag.starts_with("test/"))) name[4] = '_';
    if (rank_as_axis(name)) continue;
    Curve& curve = curves[name] = {track.axis, track.kept, track.last.value, track.has_had_nan};
    if (curve.points.empty() || !is_same_point(curve.points.back(), track.last)) curve.points.push_back(track.last);
  }
  return curves;
}

// The parts of each path that tell it from the others.
Words labels_for(const Words& places) {
  std::vector<Words> parts = each_of(places, [](const std::string& place) { return split(place, '/'); });
  const auto all_share = [&](auto end) {
    return parts.size() > 1 &&
           std::ranges::all_of(parts, [&](const Words& each) { return !each.empty() && end(each) == end(parts[0]); });
  };
  while (all_share([](const Words& each) { return each.front(); })) {
    for (Words& each : parts) each.erase(each.begin());
  }
  while (all_share([](const Words& each) { return each.back(); })) {
    for (Words& each : parts) each.pop_back();
  }
  return each_of(parts, [](const Words& each) { return join(each, "/"); });
}

// Where several places have one metric, each gets its label in front, unless it alone is nearest to the top.
Curves told_apart(const std::map<std::string, Curves>& by_place) {
  std::map<std::string, Words> places_of;
  for (const auto& [place, curves] : by_place) {
    for (const auto& curve : curves) places_of[curve.first].push_back(place);
  }
  const auto depth = [](const std::string& place) { return std::ranges::count(place, '/'); };
  Curves all;
  for (const auto& [name, places] : places_of) {
    const auto least = depth(std::ranges::min(places, {}, depth));
    const bool has_one_on_top = std::ranges::count(places, least, depth) == 1;
    const Words labels = labels_for(places);
    for (std::size_t at = 0; at < places.size(); ++at)
      all[has_one_on_top && depth(places[at]) == least ? name : labels[at] + "/" + name] =
          by_place.at(places[at]).at(name);
  }
  return all;
}

// A file that is written only with each checkpoint is behind one that grows all the time.
void overrule(Curve& weaker, const Curve& stronger) {
  if (weaker.axis == stronger.axis && weaker.axis != "line" && weaker.points.back().at > stronger.points.back().at)
    return;
  const bool has_had_nan = weaker.has_had_nan || stronger.has_had_nan;
  if (stronger.points.size() > 1 || weaker.points.size() == 1) weaker = stronger;
  weaker.value = stronger.value;
  weaker.has_had_nan = has_had_nan;
}

}  // namespace

void Track::add(Point point) {
  if (!std::isfinite(point.value)) point.value = std::numeric_limits<double>::quiet_NaN();
  if (count % std::bit_floor(std::max<std::uint64_t>(count / kKeptPerDoubling, 1)) == 0) kept.push_back(point);
  ++count;
  last = point;
  has_had_nan = has_had_nan || std::isnan(point.value);
}

void MetricSource::add(std::string_view name, std::string_view axis, Point point) {
  if (!std::isfinite(point.at)) return;
  auto track = tracks.find(name);
  if (track == tracks.end()) {
    if (name.empty() || name.size() > kLongestMetricName || rank_as_axis(name)) return;
    if (tracks.size() >= kMostMetrics && name != wanted &&
        (tracks.size() >= 2 * kMostMetrics || better_by_name(name) == 0))
      return;
    track = tracks.emplace(name, Track()).first;
  }
  // A last word with no step, such as a test's result, does not take the axis from a curve.
  if (axis == "line" && !is_one_of(track->second.axis, {"", "line"})) point.at = track->second.last.at;
  if (axis != "line" || track->second.axis.empty()) track->second.axis = axis;
  track->second.add(point);
}

std::optional<std::size_t> rank_as_axis(std::string_view key) {
  const auto* found = std::ranges::find(kAxisKeys, key);
  return found == kAxisKeys.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - kAxisKeys.begin()));
}

bool is_same_point(Point one, Point other) {
  return one.at == other.at && (one.value == other.value || (std::isnan(one.value) && std::isnan(other.value)));
}

Curves curves_of(const MetricSources& sources) {
  std::map<MetricFormat, std::map<std::string, Curves>> by_format;
  for (const auto& [path, source] : sources) {
    // The event files of one folder are one log, and their names begin with their times.
    const std::filesystem::path file = path;
    const std::string place =
        file.parent_path() / (source.format == MetricFormat::kTensorBoard ? "events" : file.stem());
    continue_with(by_format[source.format][place], own_curves(source));
  }
  Curves all;
  for (const auto& [format, by_place] : by_format) {
    for (const auto& [name, curve] : told_apart(by_place)) {
      if (const auto [weaker, is_first] = all.emplace(name, curve); !is_first) overrule(weaker->second, curve);
    }
  }
  return all;
}

void continue_with(Curves& curves, const Curves& later) {
  for (const auto& [name, next] : later) {
    Curve& curve = curves[name];
    std::vector<Point> points = curve.axis == next.axis ? curve.points : std::vector<Point>();
    const double shift = next.axis == "line" && !points.empty() ? points.back().at : 0;
    std::erase_if(points, [from = next.points.front().at + shift](const Point& point) { return point.at >= from; });
    for (const Point& point : next.points) points.push_back({point.at + shift, point.value});
    curve = {next.axis, std::move(points), next.value, next.has_had_nan};
  }
}

}  // namespace rrun
