#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <vector>

namespace rrun {

// Calls `work` with each index below `count`, on a few threads. For calls that mostly wait.
inline void for_each_index(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t kMostThreads = 8;
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> threads;
  while (threads.size() < std::min(count, kMostThreads)) {
    threads.push_back(std::async(std::launch::async, [&] {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

// For work that keeps a processor busy: shares the indices out in runs, among as many threads as get
// `least_for_a_thread` of them. Throws what one has thrown, once all are through. A call from within shared work
// starts no further threads.
void in_parallel(std::size_t count, std::size_t least_for_a_thread,
                 const std::function<void(std::size_t first, std::size_t end)>& work);

}  // namespace rrun
