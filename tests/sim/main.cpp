// Plays histories of the real supervisor on simulated time, and prints each that breaks a promise.

#include <fmt/core.h>

#include <unistd.h>
#include <cstdlib>

#include <iostream>

#include "backends.hpp"
#include "history.hpp"

namespace rrun::sim {
namespace {

constexpr const char* kUsage =
    R"(usage: simulation matrix [STORY [FAULT STEP]]   every story with every fault at every step
       simulation random FIRST_SEED [COUNT]     stories with up to four faults
A single history is printed step by step.
)";

std::vector<Story> stories_of_matrix() {
  using enum Story::Kind;
  const Program program{"job"};
  const Limits limits{1h};
  const Limits capped{1h, 1.2};
  return {{kSingle, World::kHost, false, program, limits},
          {kSingle, kCloud, false, program, limits},
          {kSingle, kCloudWithoutCheapType, false, program, capped},
          {kSingle, kCloud, true, {"job", 3}, limits},
          {kKept, kCloud, false, program, limits, 1, false, 1min},
          {kNodes, kCloud, false, program, limits},
          {kTrials, kCloudWithoutCheapType, false, program, {1h, 2}},
          {kTrials, kCloud, true, program, limits},
          {kStages, kCloud, false, program, limits},
          {kDev, kCloud, false, program, limits}};
}

class Tally {
 public:
  // `arguments` play this history alone.
  int add(const History& history, const std::string& arguments, bool traces) {
    const Played played = play(history, traces);
    ++histories_;
    if (played.broken_promise.empty()) return played.steps;
    ++failures_;
    std::cout << fmt::format("BROKEN: {}\n  in: {}\n  again: simulation {}\n", played.broken_promise,
                             history.describe(), arguments);
    return played.steps;
  }

  [[nodiscard]] int conclude() const {
    std::cout << fmt::format("{} histories, {} broke a promise\n", histories_, failures_);
    return failures_ == 0 && histories_ > 0 ? 0 : 1;
  }

 private:
  int histories_ = 0;
  int failures_ = 0;
};

void play_matrix(const std::vector<int>& chosen, Tally& tally) {
  const auto is_chosen = [&](std::size_t position, int value) {
    return position >= chosen.size() || chosen[position] == value;
  };
  int number = 0;
  for (const Story& story : stories_of_matrix()) {
    if (!is_chosen(0, ++number)) continue;
    const int steps = tally.add({0, story}, fmt::format("matrix {} 0 0", number), chosen.size() == 3 && chosen[2] == 0);
    for (int fault = 0; fault < static_cast<int>(Fault::kNames.size()); ++fault) {
      for (int step = 1; step <= steps; ++step) {
        if (!is_chosen(1, fault) || !is_chosen(2, step)) continue;
        tally.add({0, story, {{static_cast<Fault::Kind>(fault), step}}},
                  fmt::format("matrix {} {} {}", number, fault, step), chosen.size() == 3);
      }
    }
  }
}

int run(const std::string& mode, const std::vector<int>& numbers) {
  use_backends(simulated_backends());
  *environ = nullptr;  // or each launch would look through it
  Tally tally;
  if (mode == "matrix") {
    play_matrix(numbers, tally);
  } else if (mode == "random" && !numbers.empty()) {
    const int count = numbers.size() > 1 ? numbers[1] : 1;
    for (int seed = numbers[0]; seed < numbers[0] + count; ++seed)
      tally.add(History::random(static_cast<std::uint64_t>(seed)), fmt::format("random {}", seed), count == 1);
  } else {
    std::cerr << kUsage;
    return 2;
  }
  return tally.conclude();
}

}  // namespace
}  // namespace rrun::sim

int main(int argc, char** argv) {
  std::vector<int> numbers;
  for (int index = 2; index < argc; ++index) numbers.push_back(std::stoi(argv[index]));
  return rrun::sim::run(argc > 1 ? argv[1] : "", numbers);
}
