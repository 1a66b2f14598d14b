#pragma once

#include "world.hpp"

namespace rrun::sim {

inline constexpr const char* kBestTrial = "best";

// What the user launches.
struct Story {
  enum class Kind { kSingle, kKept, kNodes, kTrials, kStages, kDev, kHalving, kSearch };
  static constexpr std::array kNames = {
      "single", "kept", "nodes", "trials", "stages", "dev", "trials that stop early", "stages with a matrix"};

  Kind kind = Kind::kSingle;
  std::string on;
  bool spot = false;
  Program program;
  Limits limits;
  int parallel = 1;
  bool detaches = false;
  Seconds absence = 20min;  // until the user looks again
  std::string controller;
  bool returns_elsewhere = false;  // the laptop dies, and the user first looks again from a second computer
};

// A story and its faults. The seed decides all the rest, so the same history always goes the same way.
struct History {
  std::uint64_t seed = 0;
  Story story;
  std::vector<Fault> faults;

  static History random(std::uint64_t seed);
  [[nodiscard]] std::string describe() const;
};

struct Played {
  int steps = 0;
  std::string broken_promise;  // empty if all were kept
};

Played play(const History& history, bool traces = false);

}  // namespace rrun::sim
