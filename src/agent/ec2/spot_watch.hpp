#pragma once

#include <atomic>
#include <thread>

namespace rrun::agent {

// Asks the instance's metadata service every two seconds whether AWS is about to take it back.
class SpotWatch {
 public:
  SpotWatch();

  [[nodiscard]] bool has_notice() const { return has_notice_; }

 private:
  void watch(const std::stop_token& stop);

  std::atomic<bool> has_notice_ = false;
  std::jthread thread_;  // last, so that it ends before the field above does
};

}  // namespace rrun::agent
