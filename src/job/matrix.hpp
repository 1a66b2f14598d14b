#pragma once

#include <vector>

#include "job/options.hpp"

namespace rrun {

// One name of --matrix, with its values.
struct Axis {
  std::string name;
  Words values;
};

// A later NAME=V1,V2 replaces an earlier one; !NAME empties it, and NAME+=VALUE adds one value as it is.
std::vector<Axis> parse_matrix(const Words& texts);

// Each as a list of NAME=VALUE. The last name changes fastest. Refuses more than `most`.
std::vector<Words> combinations(const std::vector<Axis>& axes, std::size_t most);

// Replaces each {NAME}. A name that appears nowhere sets the option of that name instead.
Settings substitute(Settings settings, const Words& params);

}  // namespace rrun
