#pragma once

#include <sys/stat.h>

#include <future>
#include <random>
#include <thread>

#include "base/time.hpp"

namespace rrun {

// Where time, chance, threads and wake-ups come from. A simulation points `runtime` at its own.
class Runtime {
 public:
  virtual ~Runtime() = default;
  virtual Instant now() { return std::chrono::system_clock::now(); }
  virtual void sleep(Seconds span) { std::this_thread::sleep_for(span); }
  virtual std::uint32_t random() {
    thread_local std::random_device device("/dev/urandom");  // the default asks the processor, which is slow in a VM
    return device();
  }
  virtual std::launch background() { return std::launch::async; }
  // By which one process wakes another.
  virtual bool make_named_pipe(const char* path) { return ::mkfifo(path, 0600) == 0; }
};

inline Runtime system_runtime;
inline Runtime* runtime = &system_runtime;

}  // namespace rrun
