#pragma once

#include <thread>

#include "wire/channel.hpp"

namespace rrun::agent {

// Takes the pipes of further connections into a channel, for as long as it lives. See `wire::Channel::add_lane`.
class Lanes {
 public:
  Lanes(wire::Channel& channel, const std::string& name);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  ~Lanes();

 private:
  void admit(const std::stop_token& stop);

  wire::Channel& channel_;
  Fd listener_;
  std::vector<Fd> joined_;
  std::jthread thread_;
};

// The other side: hands this process's stdin and stdout over, and returns once they are no longer used.
void join_as_lane(const wire::Join& request);

}  // namespace rrun::agent
