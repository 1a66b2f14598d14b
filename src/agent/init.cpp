#include "agent/init.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "accel/vendor.hpp"
#include "agent/launchers.hpp"
#include "agent/ownership.hpp"
#include "agent/processes.hpp"
#include "agent/rank.hpp"
#include "agent/verdict.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/shell.hpp"
#include "base/signals.hpp"
#include "sync/manifest_file.hpp"
#include "sync/results.hpp"
#include "wire/channel.hpp"
#include "wire/rank_variables.hpp"

namespace rrun::agent {
namespace {

// A login profile may replace PATH, and with it the image's own Python. The script is in a variable, not in an
// argument, because it may hold a token.
constexpr std::string_view kSetupShell = R"(
case ":$PATH:" in *":$RRUN_PATH:"*) ;; *) PATH=$RRUN_PATH:$PATH ;; esac
cd "$RRUN_WORK" || exit
rrun_setup=$RRUN_SETUP
unset RRUN_PATH RRUN_WORK RRUN_SETUP
set -ae
eval "$rrun_setup"
exec )";

Process start_job(const RunFolder& folder, const wire::Start& start, const Fd& errors) {
  Command command{{own_executable(), "begin", folder.root}, folder.work(), current_environment()};
  append(command.words, start.command);
  Variables& variables = *command.environment;
  variables["PWD"] = folder.work();
  variables.erase(rank_variables::kLauncher);  // of a run that this one was launched from
  for (const auto& [name, value] : start.variables) variables[name] = value;
  // Until `begin`, both streams are stderr: stdout belongs to the command alone.
  const ChildSetup streams{.output = errors.get(), .errors = errors.get(), .own_session = true};
  if (start.setup.empty()) return {command, streams};

  variables.insert_or_assign("RRUN_PATH", variables.emplace("PATH", "/usr/bin:/bin").first->second);
  variables["RRUN_WORK"] = folder.work();
  variables["RRUN_SETUP"] = start.setup;
  const std::string script = std::string(kSetupShell) + shell_join(command.words);
  // By path too, since the job's own PATH may lead to no shell.
  for (const Words& shell : {Words{"bash", "-l"}, Words{"/bin/bash", "-l"}, Words{"/bin/sh"}}) {
    command.words = shell;
    append(command.words, {"-c", script, "setup"});
    try {
      return {command, streams};
    } catch (const SpawnError&) {
      continue;
    }
  }
  throw Error("--setup needs a shell, and there is no /bin/sh");
}

// The job and all that it starts. Orphans come to this process, so none can slip away.
class JobTree {
 public:
  explicit JobTree(pid_t job) : job_(job) {}

  // Collects those that have ended. False once none is left.
  bool reap() {
    int wait_status = 0;
    pid_t pid = 0;
    while ((pid = ::waitpid(-1, &wait_status, WNOHANG)) > 0) {
      if (pid == job_) status_ = shell_status(wait_status);
    }
    return pid == 0;
  }

  [[nodiscard]] std::optional<int> status() const { return status_; }

  bool wait_until_gone(Seconds patience) {
    for (const Instant deadline = now() + patience; reap(); pause(10ms)) {
      if (now() >= deadline) return false;
    }
    return true;
  }

  // Every process gets the whole grace period: a shell dies at once, while the Python below it saves a checkpoint.
  // Where there are ranks only they are told, since a launcher that is told kills them within seconds.
  void end(Seconds grace, const std::vector<pid_t>& ranks) {
    if (!reap()) return;
    signal_all(ranks.empty() ? descendants() : ranks, SIGTERM);
    signal_all(descendants(), SIGCONT);
    if (wait_until_gone(grace)) return;
    for (int round = 0; round < 50 && reap(); ++round) {
      signal_all(descendants(), SIGKILL);
      wait_until_gone(100ms);
    }
  }

 private:
  pid_t job_;
  std::optional<int> status_;
};

}  // namespace

int init(const RunFolder& folder) {
  count_signals({SIGTERM, SIGINT, SIGHUP});
  wake_on_child_exit();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const auto start = std::get<wire::Start>(wire::Channel(Fd(::dup(STDIN_FILENO)), Fd()).receive());
  for (const Vendor& vendor : all_vendors()) {
    const auto fault =
        vendor.runtime_fault_variable.empty() ? std::nullopt : environment_value(vendor.runtime_fault_variable);
    if (fault)
      throw Error(
          fmt::format("the container has no {} devices: {}={}", vendor.id, vendor.runtime_fault_variable, *fault));
  }
  JobTree tree(start_job(folder, start, open_file(folder.stderr_pipe(), O_WRONLY)).release());
  verdict::write(folder, verdict::kRunning);

  bool told_to_stop = false;
  while (tree.reap() && !tree.status() && interruptions() == 0 && !told_to_stop) {
    told_to_stop = wait_until_ready(STDIN_FILENO, POLLIN, kCheckpointInterval);
  }
  const bool shut_down = interruptions() > 0;
  if (tree.status()) tree.wait_until_gone(1s);  // lets a `tee` finish
  const bool has_ranks = !tree.status() && start.variables.contains(rank_variables::kLauncher);
  if (has_ranks) try_open_file(folder.stopping(), O_WRONLY | O_CREAT);
  tree.end(tree.status() ? std::min<Seconds>(start.grace, 5s) : start.grace,
           has_ranks ? processes_with_variable(rank_mark(start.variables.at("RRUN_JOB"))) : std::vector<pid_t>());
  verdict::write(folder, shut_down ? verdict::kShutDown : tree.status().value_or(128 + SIGKILL));
  reclaim_files(folder);
  return 0;
}

int begin(const RunFolder& folder, const Words& command) {
  reclaim_files(folder);  // doing it later would make the files of --setup look changed
  save_manifest(folder.baseline(), scan_job_folder(folder.work(), {}));
  fs::permissions(folder.baseline(), fs::perms::others_read, fs::perm_options::add);
  std::error_code deleted;
  if (const fs::path here = fs::current_path(deleted);
      fs::relative(here, folder.work(), deleted).native().starts_with("..")) {
    write_all(STDERR_FILENO,
              fmt::format("rrun: warning: --setup left the job's folder for {}; files written there do not come back\n",
                          printable(here.native())),
              "stderr");
  }
  pause(10ms);  // one tick of the file clock, so that the command's first write is told from the last before it
  // Ranks open stdout for themselves, so what a launcher has to say stays on stderr.
  const std::string launcher = environment_value(rank_variables::kLauncher).value_or("");
  if (launcher.empty() || launcher == rank_variables::kOwnMpirun)
    ::dup2(open_file(folder.stdout_pipe(), O_WRONLY).get(), STDOUT_FILENO);
  try {
    become(launcher.empty() ? Command{command} : launcher_command(folder, command, current_environment()));
  } catch (const SpawnError& error) {
    const bool lacks_interpreter = launcher.empty() && error.shell_status() == 127 && contains(command.front(), "/") &&
                                   path_exists(command.front());
    const std::string why =
        lacks_interpreter
            ? fmt::format("cannot run {}: the interpreter on its #! line is missing, or the file has CRLF line ends",
                          in_quotes(command.front()))
            : error.what();
    write_all(STDERR_FILENO, fmt::format("rrun: {}\n", why), "stderr");
    return error.shell_status();
  }
}

}  // namespace rrun::agent
