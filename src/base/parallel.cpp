#include "base/parallel.hpp"

#include <algorithm>
#include <vector>

#include "base/runtime.hpp"

namespace rrun {

namespace {

// Marks its thread as one that has a share of some work.
struct Share {
  Share() { is_held = true; }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share() { is_held = false; }

  static inline thread_local bool is_held = false;
};

}  // namespace

void in_parallel(std::size_t count, std::size_t least_for_a_thread,
                 const std::function<void(std::size_t first, std::size_t end)>& work) {
  if (count < 2 * least_for_a_thread || Share::is_held) return work(0, count);
  static const std::size_t kMostThreads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  const std::size_t parts = std::min(kMostThreads, count / least_for_a_thread);
  const auto do_part = [&](std::size_t part) {
    const Share share;
    work(count * part / parts, count * (part + 1) / parts);
  };
  std::vector<std::future<void>> others;
  // One that cannot be started is deferred.
  for (std::size_t part = 1; part < parts; ++part)
    others.push_back(std::async(runtime->background() | std::launch::deferred, do_part, part));
  do_part(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace rrun
