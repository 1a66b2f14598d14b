#pragma once

#include <optional>
#include <string>

#include "base/process.hpp"
#include "job/payload.hpp"
#include "ledger/home.hpp"
#include "ledger/ledger.hpp"

namespace rrun {

// Why a supervisor was started.
enum class SupervisorMode {
  kFull,         // someone wants the run: follow it to its end
  kCleanUpOnly,  // only finish a clean-up: never start a job, never wake a machine
};

// The first argument that makes this program a supervisor.
inline constexpr const char* kSuperviseCommand = "__supervise";

bool is_supervised(const RunFiles& files);

// Runs each supervisor as a process in a session of its own, which lives on without us. A simulation points
// `supervisor_runner` at its own.
class SupervisorRunner {
 public:
  virtual ~SupervisorRunner() = default;
  // `lock` is the run's supervisor lock, which passes to it without a gap. The result tells whether it has ended.
  virtual std::function<bool()> start(const Home& home, const std::string& run_id, Fd lock, SupervisorMode mode,
                                      const std::optional<Payload>& payload);
  // Safe at any moment, as a crash is.
  virtual void kill(const RunFiles& files);
};

inline SupervisorRunner process_runner;
inline SupervisorRunner* supervisor_runner = &process_runner;

// A supervisor that this process started.
class SupervisorProcess {
 public:
  SupervisorProcess(const Home& home, const std::string& run_id, Fd lock, SupervisorMode mode,
                    const std::optional<Payload>& payload)
      : run_id_(run_id), has_ended_(supervisor_runner->start(home, run_id, std::move(lock), mode, payload)) {}

  [[nodiscard]] const std::string& run_id() const { return run_id_; }
  bool has_ended() { return has_ended_(); }

 private:
  std::string run_id_;
  std::function<bool()> has_ended_;
};

// Starts one unless the run has one.
std::optional<SupervisorProcess> try_start_supervisor(const Home& home, const std::string& run_id, SupervisorMode mode,
                                                      const std::optional<Payload>& payload = {});

// Kills the run's supervisor and takes its lock, before another can be started. Empty if that fails.
Fd seize_supervisor_lock(const RunFiles& files);

// For a new supervisor, which has yet to meet what hindered the last.
void forget_stall_reason(Ledger& ledger, const std::string& run_id);

// The child's side. `arguments` are those after `kSuperviseCommand`: the state folder, the run, and `tidy`, `attend`
// or the process of a `Payload::login` to attend with.
using Supervise = void (*)(Ledger& ledger, const std::string& run_id, SupervisorMode mode,
                           const std::optional<Payload>& payload);
int supervisor_main(const Words& arguments, Supervise supervise);

}  // namespace rrun
