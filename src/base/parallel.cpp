#include "base/parallel.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "base/runtime.hpp"

namespace rrun {

void in_parallel(std::size_t count, std::size_t least_for_a_thread,
                 const std::function<void(std::size_t first, std::size_t end)>& work) {
  thread_local bool is_shared_out = false;
  if (count < 2 * least_for_a_thread || is_shared_out) return work(0, count);
  static const std::size_t kMostThreads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  const std::size_t parts = std::min(kMostThreads, count / least_for_a_thread);
  const auto do_part = [&](std::size_t part) {
    const std::unique_ptr<bool, void (*)(bool*)> until_done(&(is_shared_out = true), [](bool* flag) { *flag = false; });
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
