// Plays histories of the real supervisor on simulated time, and prints each that breaks a promise.

#include <fmt/core.h>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cstdlib>

#include <algorithm>
#include <iostream>
#include <span>
#include <thread>

#include "backends.hpp"
#include "history.hpp"

namespace rrun::sim {
namespace {

constexpr const char* kUsage =
    R"(usage: simulation matrix [STORY [FAULT STEP]]   fixed stories with every fault at every step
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
          {kDev, kCloud, false, program, limits},
          {kSingle, kCloud, true, program, limits, 1, true, 20min, kCloud, true},
          {kTrials, kCloud, false, program, {1h, 3}, 1, false, 20min, kCloud},
          {kNodes, World::kCluster, false, program, limits},
          {kTrials, World::kCluster, false, program, limits},
          {kStages, World::kCluster, false, program, limits},
          {kSingle, World::kPods, false, program, limits, 1, true},
          {kTrials, World::kPods, false, program, limits},
          {kHalving, kCloud, false, {"job", 5, 1min}, limits},
          {kSearch, kCloud, false, program, limits}};
}

struct Case {
  History history;
  std::string arguments;  // which play it alone
};

// `chosen` narrows it to one story, or to one cell.
std::vector<Case> matrix(const std::vector<int>& chosen) {
  std::vector<Case> cases;
  const auto is_chosen = [&](std::size_t position, int value) {
    return position >= chosen.size() || chosen[position] == value;
  };
  int number = 0;
  for (const Story& story : stories_of_matrix()) {
    if (!is_chosen(0, ++number)) continue;
    const int steps = play({0, story}).steps;
    for (int fault = 0; fault < static_cast<int>(Fault::kNames.size()); ++fault) {
      for (int step = fault == 0 ? 0 : 1; step <= steps; ++step) {  // at step 0 nothing strikes
        if (!is_chosen(1, fault) || !is_chosen(2, step)) continue;
        cases.push_back({{0, story, {{static_cast<Fault::Kind>(fault), step}}},
                         fmt::format("matrix {} {} {}", number, fault, step)});
      }
    }
  }
  return cases;
}

std::vector<Case> seeded(int first, int count) {
  std::vector<Case> cases;
  for (int seed = first; seed < first + count; ++seed)
    cases.push_back({History::random(static_cast<std::uint64_t>(seed)), fmt::format("random {}", seed)});
  return cases;
}

void report(const Case& each, std::string_view broken) {
  std::cout << fmt::format("BROKEN: {}\n  in: {}\n  again: simulation {}\n", broken, each.history.describe(),
                           each.arguments)
            << std::flush;
}

constexpr unsigned kMostRealSeconds = 120;

enum class Verdict : char { kNotPlayed, kBegun, kKept, kBroken };

// In a process for each processor, since a world is global.
std::size_t count_broken(const std::vector<Case>& cases) {
  void* shared = ::mmap(nullptr, cases.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const std::span verdicts(static_cast<Verdict*>(shared), cases.size());
  const unsigned workers = std::thread::hardware_concurrency();
  for (unsigned worker = 0; worker < workers; ++worker) {
    if (::fork() != 0) continue;
    for (std::size_t index = worker; index < cases.size(); index += workers) {
      verdicts[index] = Verdict::kBegun;
      ::alarm(kMostRealSeconds);
      const std::string broken = play(cases[index].history, cases.size() == 1).broken_promise;
      if (!broken.empty()) report(cases[index], broken);
      verdicts[index] = broken.empty() ? Verdict::kKept : Verdict::kBroken;
    }
    std::cout.flush();
    ::_exit(0);
  }
  while (::wait(nullptr) > 0) continue;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    if (verdicts[index] == Verdict::kBegun) report(cases[index], "the program crashed, or spins without waiting");
  }
  return cases.size() - static_cast<std::size_t>(std::ranges::count(verdicts, Verdict::kKept));
}

int run(const std::string& mode, const std::vector<int>& numbers) {
  use_backends(simulated_backends());
  *environ = nullptr;  // or each launch would look through it
  std::vector<Case> cases;
  if (mode == "matrix") cases = matrix(numbers);
  if (mode == "random" && !numbers.empty()) cases = seeded(numbers[0], numbers.size() > 1 ? numbers[1] : 1);
  if (cases.empty()) {
    std::cerr << kUsage;
    return 2;
  }
  const Instant began = now();
  const std::size_t broken = count_broken(cases);
  std::cout << fmt::format("{} histories in {:.1f} s, {} broke a promise\n", cases.size(), (now() - began).count(),
                           broken);
  return broken == 0 ? 0 : 1;
}

}  // namespace
}  // namespace rrun::sim

int main(int argc, char** argv) {
  std::vector<int> numbers;
  for (int index = 2; index < argc; ++index) numbers.push_back(std::stoi(argv[index]));
  return rrun::sim::run(argc > 1 ? argv[1] : "", numbers);
}
