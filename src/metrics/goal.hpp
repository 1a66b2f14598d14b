#pragma once

#include "base/text.hpp"
#include "metrics/metrics.hpp"

// What is better.
namespace rrun {

struct Goal {
  std::string name;
  int better = 0;  // 1 if more is, and -1 if less is
  bool is_given = false;
  bool is_held_out = false;  // by its name, it is not measured on the training data
};

// NAME:min or NAME:max.
Goal parse_goal(std::string_view text);

// As above, and 0 unless the whole name leaves no doubt.
int better_by_name(std::string_view name);

// That of `names` which `given` means, as --metric has it. Without one, the most telling that rrun is sure of.
std::optional<Goal> choose_goal(const std::string& given, const Words& names);

template <class Value>
Words names_in(const std::map<std::string, Value>& metrics) {
  return each_of(metrics, [](const auto& metric) { return metric.first; });
}

}  // namespace rrun
