#pragma once

#include <future>
#include <random>
#include <thread>

#include "base/time.hpp"

namespace rrun {

// Where time, chance and threads come from. A simulation points `runtime` at its own.
class Runtime {
 public:
  virtual ~Runtime() = default;
  virtual Instant now() { return std::chrono::system_clock::now(); }
  virtual void sleep(Seconds span) { std::this_thread::sleep_for(span); }
  virtual std::uint32_t random() { return std::random_device()(); }
  virtual std::launch background() { return std::launch::async; }
};

inline Runtime system_runtime;
inline Runtime* runtime = &system_runtime;

}  // namespace rrun
