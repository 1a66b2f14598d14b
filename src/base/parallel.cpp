#include "base/parallel.hpp"

#include <algorithm>
#include <vector>

#include "base/runtime.hpp"

namespace rrun {

void in_parallel(std::size_t count, std::size_t least_for_a_thread,
                 const std::function<void(std::size_t first, std::size_t end)>& work) {
  if (count < 2 * least_for_a_thread) return work(0, count);
  static const std::size_t kMostThreads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  const std::size_t parts = std::min(kMostThreads, count / least_for_a_thread);
  std::vector<std::future<void>> others;
  // One that cannot be started is deferred.
  for (std::size_t part = 1; part < parts; ++part)
    others.push_back(std::async(runtime->background() | std::launch::deferred, std::cref(work), count * part / parts,
                                count * (part + 1) / parts));
  work(0, count / parts);
  for (std::future<void>& other : others) other.get();
}

}  // namespace rrun
