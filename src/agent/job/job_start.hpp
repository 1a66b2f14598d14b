#pragma once

#include <optional>

#include "agent/deps/package_cache.hpp"
#include "agent/state/run_folder.hpp"
#include "base/process.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// What `begin` is told through its variables.
inline constexpr const char* kSetupHasRun = "RRUN_SETUP_HAS_RUN";
inline constexpr const char* kInputVariable = "RRUN_STDIN";                // a named pipe, or a terminal
inline constexpr const char* kRepositoriesVariable = "RRUN_REPOSITORIES";  // as words of a shell
inline constexpr const char* kLiveSourceVariable = "RRUN_LIVE_SOURCE";

// The way to `begin`: through a login, --deps and --setup, as far as the job needs them. It holds the job's
// environment, and so lives as long as the job.
class JobStart {
 public:
  JobStart(RunFolder folder, const wire::Start& start);

  // Sets the `exit_status` to running. `terminal` is empty if the job gets none.
  Process start(const fs::path& terminal);

  // Only for what that leaves in the caches. The folder lacks the project's own code.
  void install_and_discard(const CancelCheck& cancel_check);

 private:
  [[nodiscard]] bool lacks_a_program() const;
  void log_in_if_possible();
  void offer_packages();
  void write_installer(Variables settings) const;
  Process start_through_shell(ChildSetup streams);

  RunFolder folder_;
  const wire::Start& start_;
  Command command_;
  Variables variables_;
  std::string functions_;
  std::optional<PackageCache> packages_;
};

}  // namespace rrun::agent
