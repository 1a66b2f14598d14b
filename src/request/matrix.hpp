#pragma once

#include <vector>

#include "request/options.hpp"

namespace rrun {

// One name of --matrix, with its values.
struct Axis {
  std::string name;
  Words values;
};

// A later NAME=V1,V2 replaces an earlier one; !NAME empties it, and NAME+=VALUE adds one value as it is.
std::vector<Axis> parse_matrix(const Words& texts);

// Refuses more than `most`.
std::size_t count_combinations(const std::vector<Axis>& axes, std::size_t most);

// A list of NAME=VALUE. From one index to the next, the last name changes fastest.
Words combination(const std::vector<Axis>& axes, std::size_t index);

// The bytes that the values add to a trial on average, found without putting any in.
double mean_bytes_added(const std::vector<Axis>& axes, const Settings& settings);

// Replaces each {NAME}. A name that appears nowhere sets the option of that name instead.
Settings substitute(Settings settings, const Words& params);

}  // namespace rrun
