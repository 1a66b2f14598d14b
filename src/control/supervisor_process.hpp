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

// A supervisor that this process started. It is in a session of its own, and lives on without us.
class SupervisorProcess {
 public:
  // `lock` is the run's supervisor lock, which passes to the child without a gap.
  SupervisorProcess(const Home& home, const std::string& run_id, Fd lock, SupervisorMode mode,
                    const std::optional<Payload>& payload);
  SupervisorProcess(SupervisorProcess&&) = default;
  ~SupervisorProcess() { process_.release(); }

  [[nodiscard]] const std::string& run_id() const { return run_id_; }
  bool has_ended() { return process_.wait_for(0s).has_value(); }

 private:
  std::string run_id_;

  Process process_;
};

// Starts one unless the run has one.
std::optional<SupervisorProcess> try_start_supervisor(const Home& home, const std::string& run_id, SupervisorMode mode,
                                                      const std::optional<Payload>& payload = {});

// Safe at any moment, as a crash is.
void kill_supervisor(const RunFiles& files);

// Kills the run's supervisor and takes its lock, before another can be started. Empty if that fails.
Fd seize_supervisor_lock(const RunFiles& files);

// For a new supervisor, which has yet to meet what hindered the last.
void forget_stall_reason(Ledger& ledger, const std::string& run_id);

// The child's side. `arguments` are those after `kSuperviseCommand`.
using Supervise = void (*)(Ledger& ledger, const std::string& run_id, SupervisorMode mode,
                           const std::optional<Payload>& payload);
int supervisor_main(const Words& arguments, Supervise supervise);

}  // namespace rrun
