#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

// The numbers that a job has logged. See docs/internals/metrics.md.
namespace rrun {

struct Point {
  double at = 0;
  double value = 0;  // NaN where the job logged no finite number
};

struct Curve {
  std::string axis;           // step, epoch or their like; "line" if the job names none
  std::vector<Point> points;  // never empty, and always with the last
  double value = 0;           // the last, unless a summary has a later word
  bool has_had_nan = false;
};

using Curves = std::map<std::string, Curve>;

// All are finite. One that ended as NaN is missing, so a trial that diverged is not ranked by an earlier value.
using Metrics = std::map<std::string, double>;

Metrics last_values(const Curves& curves);

// How far the job has come: in steps, or failing those, in whatever it counts.
struct Position {
  std::string axis;
  double at = 0;
};
std::optional<Position> position_of(const Curves& curves);

// At most `most`, spread evenly along the axis, with the first and the last.
std::vector<Point> thinned(const std::vector<Point>& points, std::size_t most);

// Speeds, counts and settings, which trainers log too. They say nothing of the model's quality.
bool is_side_metric(std::string_view name);

// The name of a loss that has been NaN or infinite. Empty if there is none.
std::string diverged_loss(const Curves& curves);

}  // namespace rrun
