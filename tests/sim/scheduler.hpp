#pragma once

#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "base/runtime.hpp"

namespace rrun::sim {

// A promise that was not kept. It is no `std::exception`, so none of the product's handlers swallows it.
struct Broken {
  std::string what;
};

// What the scheduler knows of a computer.
struct Place {
  Instant suspended_until;
};

// What happens by itself, whether or not this computer is awake.
class Outside {
 public:
  virtual ~Outside() = default;
  [[nodiscard]] virtual Instant next_event() const = 0;
  virtual void catch_up() = 0;
  virtual void switch_to(Place* place) = 0;  // null between processes
};

// Runs the processes of all computers in turn, each on a stack of its own, on simulated time.
//
// The product polls, which would make an hour cost an hour's worth of looks. So while nothing changes, a sleeping
// process oversleeps more and more, as any system may let it. A change wakes it within a second.
class Scheduler : public Runtime {
 public:
  struct Process;
  using Handle = std::shared_ptr<Process>;

  // Far from any file's real time, which therefore never decides anything.
  static constexpr Instant kBeginning{Seconds(4e9)};

  explicit Scheduler(std::uint64_t seed);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() override;

  Instant now() override;
  void sleep(Seconds span) override;
  std::uint32_t random() override { return static_cast<std::uint32_t>(random_()); }
  std::launch background() override { return std::launch::deferred; }
  bool make_named_pipe(const char* /*path*/) override { return false; }

  [[nodiscard]] Instant time() const { return now_; }
  Seconds between(Seconds least, Seconds most) { return least + (most - least) * (random() % 1000 / 1000.0); }

  Handle start(Place& place, std::string name, std::function<void()> body);
  static bool has_ended(const Handle& process);
  [[nodiscard]] std::string_view running_name() const;
  [[nodiscard]] bool is_running_one_killed() const;

  // A killed process changes nothing any more: it unwinds at its next look at the clock.
  void kill(const Place& place, std::string_view name);
  void kill_running();
  void kill_all(const Place* place = nullptr);
  void suspend(Place& place, Instant waking) { last_waking_ = place.suspended_until = waking; }
  void note_change();

  // Both return once all processes have ended, the second also no sooner than after `span`.
  void run(Outside& outside) { run_for(0s, outside); }
  void run_for(Seconds span, Outside& outside);

 private:
  static void enter();
  void switch_to(Process& process);
  void end_if_killed() const;
  void kill(Process& process) const;
  [[nodiscard]] Instant turn_of(const Process& process, Instant next_event) const;

  std::minstd_rand random_;
  Instant now_ = kBeginning;
  Instant last_change_ = kBeginning;
  Instant last_waking_;
  std::vector<Handle> processes_;
  Process* running_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace rrun::sim
