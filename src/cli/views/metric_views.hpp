#pragma once

#include "base/codec.hpp"
#include "base/text.hpp"
#include "metrics/metrics.hpp"

// One run's metrics, for people and for programs.
namespace rrun::cli {

// A curve in so many characters. Empty if it has only one point.
std::string sparkline(const Curve& curve, std::size_t width);

// The most telling first: the one that ranks, those whose meaning is known, and then the rest. Side metrics are left
// out unless there is no other.
Words names_to_show(Words names, const std::string& metric, std::size_t most);

// With a heading, and a line for each. Empty if there are none.
std::string metrics_text(const Curves& curves, const std::string& metric, std::size_t most);

// `metrics`, `step` and `curves`.
OrderedJson metric_fields(const Curves& curves);

}  // namespace rrun::cli
