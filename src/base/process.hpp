#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace rrun {

struct Command {
  Words words;
  fs::path folder;                       // default: ours
  std::optional<Variables> environment;  // default: ours
};

// What a child gets besides its command. A stream left at -1 is /dev/null; nothing else is inherited.
struct ChildSetup {
  int input = -1;
  int output = -1;
  int errors = -1;
  int extra = -1;  // becomes `kExtraDescriptor`
  bool own_session = false;
  std::vector<int> more;  // with `extra`, these get the numbers after it
};
inline constexpr int kExtraDescriptor = 3;

// The program could not be started at all.
class SpawnError : public Error {
 public:
  SpawnError(const std::string& program, int number);
  [[nodiscard]] int shell_status() const;  // 127 if it is missing, else 126

 private:
  int number_;
};

// A child process, which is killed with its owner unless it was released.
class Process {
 public:
  Process(const Command& command, const ChildSetup& setup);
  Process(Process&& other) noexcept : pid_(std::exchange(other.pid_, -1)), status_(other.status_) {}
  Process& operator=(Process&&) = delete;
  ~Process();

  // The status as a shell gives it (128+N for a signal), or nothing if the child still runs after `patience`.
  std::optional<int> wait_for(Seconds patience);
  void signal(int number) const;
  [[nodiscard]] pid_t pid() const { return pid_; }
  pid_t release() { return std::exchange(pid_, -1); }

 private:
  pid_t pid_ = -1;
  std::optional<int> status_;
};

int shell_status(int wait_status);

// Turns this process into `command`, or throws `SpawnError`.
[[noreturn]] void become(const Command& command);

// In the PATH of `variables`. Empty if there is none.
fs::path find_program(const std::string& program, const Variables& variables);

// Whether our own PATH has such a program.
bool is_installed(const std::string& program);

struct Finished {
  int status = 0;  // 127 if the program is missing, 124 if it ran out of time
  std::string output;
  std::string errors;

  [[nodiscard]] bool ok() const { return status == 0; }
};

Finished run_to_end(const Command& command, Seconds time_limit, const CancelCheck& cancel_check = {}, int input = -1);

// A process that another has started, and that holds the writing end of `pipe`. It is ended with its owner.
class AdoptedProcess {
 public:
  AdoptedProcess(pid_t pid, const Fd& pipe);
  AdoptedProcess(AdoptedProcess&&) = default;
  AdoptedProcess& operator=(AdoptedProcess&&) = delete;
  ~AdoptedProcess();

 private:
  pid_t pid_;
  Fd pipe_;
};

// A child with a pipe for each of its streams. It may be another process's, which has handed the pipes on.
struct PipedChild {
  static PipedChild start(const Command& command, bool own_session = false);

  std::optional<Process> process;
  std::optional<AdoptedProcess> adopted;
  Fd input;
  Fd output;
  Fd errors;
};

}  // namespace rrun
