#pragma once

#include <optional>
#include <vector>

#include "request/options.hpp"

namespace rrun {

// A job file's list of chosen combinations is, for each, this alone, and then this before each NAME=VALUE.
inline constexpr std::string_view kNextCombination = "&";

struct Sampling {
  std::size_t count = 0;
  int seed = 0;
};

// The trials of a sweep.
class Matrix {
 public:
  // A later NAME=V1,V2 replaces an earlier one; !NAME empties it, and NAME+=VALUE adds one value as it is.
  // Refuses more than `most` trials.
  Matrix(const Words& texts, std::optional<Sampling> sampling, std::size_t most);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t count_names() const { return trial(0).size(); }

  // A list of NAME=VALUE. Unless they are drawn, the last name changes fastest from one index to the next.
  [[nodiscard]] Words trial(std::size_t index) const;

  // The bytes that the values add to a trial on average, found without putting any in.
  [[nodiscard]] double mean_bytes_added(const Settings& settings) const;

  // A NAME=VALUE that would be a range with --samples. Empty if there is none.
  [[nodiscard]] std::string unsampled_range() const;

 private:
  // The choices for one name, or for those of the chosen combinations. Each is a list of NAME=VALUE.
  using Axis = std::vector<Words>;

  void draw(const Sampling& sampling);

  std::vector<Axis> axes_;
  std::vector<Words> drawn_;  // by trial and axis: the number of a choice, or a value from a range
  std::size_t size_ = 0;
};

// Replaces each {NAME}. A name that appears nowhere sets the option of that name instead.
Settings substitute(Settings settings, const Words& params);

}  // namespace rrun
