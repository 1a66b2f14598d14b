#pragma once

#include <condition_variable>
#include <future>
#include <thread>

#include "base/error.hpp"
#include "base/time.hpp"

namespace rrun::agent {

// A pause that a request to stop cuts short.
inline bool stops_within(const std::stop_token& stop, Seconds patience) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return std::condition_variable_any().wait_for(lock, stop, patience, [&] { return stop.stop_requested(); });
}

// Work on a thread of its own, which is cancelled and waited for when this ends. So as a member it has to come last.
template <class Result>
class Background {
 public:
  explicit Background(const std::function<Result(const CancelCheck&)>& work) {
    std::packaged_task<Result(std::stop_token)> task([work](const std::stop_token& stop) {
      return work([&stop] {
        if (stop.stop_requested()) throw Cancelled();
      });
    });
    result_ = task.get_future();
    thread_ = std::jthread(std::move(task));
  }

  void cancel() { thread_.request_stop(); }
  [[nodiscard]] bool ends_within(Seconds patience) const {
    return result_.wait_for(patience) == std::future_status::ready;
  }
  // Throws what the work has thrown.
  Result get() const { return result_.get(); }  // NOLINT(modernize-use-nodiscard): there may be none

 private:
  std::shared_future<Result> result_;
  std::jthread thread_;
};

}  // namespace rrun::agent
