#include "agent/job/exec_session.hpp"

#include <resolv.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include <sys/mman.h>
#include "agent/container/docker.hpp"
#include "agent/files/results.hpp"
#include "agent/job/setup_cache.hpp"
#include "agent/os/processes.hpp"
#include "agent/os/pseudo_terminal.hpp"
#include "agent/state/run_state.hpp"
#include "base/files.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"

namespace rrun::agent {
namespace {

constexpr ChildSetup kOwnStreams{.input = STDIN_FILENO, .output = STDOUT_FILENO, .errors = STDERR_FILENO};

// From the running job itself, so that its secrets need not be kept anywhere.
std::string variables_of_job(const RunFolder& folder) {
  const fs::path process = fs::path("/proc") / try_read_file(folder.job_pid(), kKiB).value_or("none");
  return exit_status::read(folder) == exit_status::kRunning ? read_if_any(process / "environ", 8 * kMiB) : "";
}

// A second container of a plain user may not look into the first, so it is handed the variables.
constexpr std::string_view kHandedOver = "-with-variables";

Command surroundings_of_job(const RunFolder& folder, std::string variables) {
  Command command{{}, folder.work(), current_environment()};

  const bool is_running = !variables.empty();
  if (!is_running) variables = read_if_any(folder.variables(), 8 * kMiB);
  for (const auto& [name, value] : variables_in(split(variables, '\0'))) {
    if (name != "TERM") (*command.environment)[name] = value;
    if (name == "PWD" && path_exists(value)) command.folder = value;
  }
  if (!is_running) recall_setup(folder, command);
  (*command.environment)["PWD"] = command.folder;
  return command;
}

// Docker gives its terminal a size only after the command has started, and many programs ask only once.
void wait_for_terminal_size() {
  winsize size{};
  for (const Instant deadline = now() + 1s;
       ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col == 0 && now() < deadline;)
    pause(5ms);
}

}  // namespace

Words decode_words(const std::string& encoded) {
  std::string bytes(encoded.size(), '\0');
  const int size = b64_pton(encoded.c_str(), reinterpret_cast<unsigned char*>(bytes.data()), bytes.size());
  if (size < 0) throw Error("the command did not arrive whole");
  return split(bytes.substr(0, static_cast<std::size_t>(size)), '\0');
}

std::string encode_words(const Words& words) {
  const std::string bytes = words.empty() ? "" : join(words, {"\0", 1}) + '\0';
  std::string encoded(bytes.size() / 3 * 4 + 5, '\0');
  encoded.resize(static_cast<std::size_t>(
      b64_ntop(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), encoded.data(), encoded.size())));
  return encoded;
}

int exec_outside(const RunFolder& folder, const std::string& encoded) {
  if (!path_exists(folder.exit_status())) throw Error("the job has not started, or is gone from the machine");
  const bool has_terminal = ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0;
  if (has_terminal) take_control_of(STDIN_FILENO);
  if (has_terminal) std::signal(SIGINT, SIG_IGN);  // that is for the command
  const Words container = words_in(folder.container_command());
  const std::string ticket = fmt::format("exec-{}{}", ::getpid(), container.empty() ? "" : kHandedOver);
  const Fd lock = file_lock::try_acquire(folder.control_folder() / ticket);
  ::fchmod(lock.get(), 0644);
  Words words = {own_executable(), "join", folder.root, ticket, encoded};
  if (const std::string image = RunStateFile(folder).read().image; !image.empty()) {
    write_file_atomically(folder.entered(), image);
    words = Docker::require().command({"exec", "--interactive", has_terminal ? "--tty" : "--tty=false",
                                       "--env=TERM=" + environment_value("TERM").value_or("dumb"), folder.container(),
                                       kAgentInside, "join", kRootInside, ticket, encoded});
  }
  ChildSetup streams = kOwnStreams;
  const Fd variables(container.empty() ? -1 : ::memfd_create("variables", MFD_CLOEXEC));
  if (variables) {
    write_all(streams.extra = variables.get(), variables_of_job(folder), "the job's variables");
    words = container + Words{kAgentInside, "join", kRootInside, ticket, encoded};
  }
  Process session({words}, streams);
  // With no events asked for, only the reader's leaving is reported.
  while (!session.wait_for(kCancelCheckInterval) && !wait_until_ready(STDOUT_FILENO, 0, 0s)) continue;
  ::unlink((folder.control_folder() / ticket).c_str());
  return session.wait_for(3s).value_or(128 + SIGHUP);
}

int exec_inside(const RunFolder& folder, const std::string& ticket, const std::string& encoded) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGINT, SIG_IGN);
  count_signals({SIGTERM, SIGHUP});
  const bool job_was_running = exit_status::read(folder) == exit_status::kRunning;
  Command command = surroundings_of_job(folder, ticket.ends_with(kHandedOver)
                                                    ? read_at(kExtraDescriptor, 0, size_of(kExtraDescriptor))
                                                    : variables_of_job(folder));
  command.words = decode_words(encoded);
  if (command.words.empty()) command.words = {path_exists("/bin/bash") ? "/bin/bash" : "/bin/sh"};
  wait_for_terminal_size();
  try {
    Process session(command, kOwnStreams);
    while (!session.wait_for(kCancelCheckInterval)) {
      const bool job_has_ended = job_was_running && exit_status::read(folder) != exit_status::kRunning;
      if (!job_has_ended && interruptions() == 0 && file_lock::is_held(folder.control_folder() / ticket)) continue;
      signal_all(descendants(), SIGHUP);
      if (!session.wait_for(2s)) session.signal(SIGKILL);
    }
    return session.wait_for(0s).value_or(0);
  } catch (const SpawnError& error) {
    write_all(STDERR_FILENO, fmt::format("rrun: {}\n", error.what()), "stderr");
    return error.shell_status();
  }
}

}  // namespace rrun::agent
