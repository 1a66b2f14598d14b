#include "agent/job/init.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "accel/vendor.hpp"
#include "agent/deps/python_watch.hpp"
#include "agent/files/results.hpp"
#include "agent/job/job_start.hpp"
#include "agent/job/job_terminal.hpp"
#include "agent/job/setup_cache.hpp"
#include "agent/keep/metric_watch.hpp"
#include "agent/os/processes.hpp"
#include "agent/ranks/launchers.hpp"
#include "agent/ranks/rank.hpp"
#include "agent/state/run_state.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "sync/manifest.hpp"
#include "sync/results.hpp"
#include "wire/channel.hpp"
#include "wire/names.hpp"

namespace rrun::agent {
namespace {

// Notes the files that the job does not get to finish when it is stopped.
class CutOffFiles {
 public:
  explicit CutOffFiles(RunFolder folder) : folder_(std::move(folder)), root_(fs::canonical(folder_.work())) {
    for (const std::string& path : files_being_written(descendants(), root_))
      open_at_first_[path] = size_or_zero(root_ / path);
  }

  // Before their writers are killed, after which a listing would take them for whole.
  void save_all_open() {
    append(paths_, files_being_written(descendants(), root_));
    save(false);
  }

  // One that has not grown since the signal was dropped where it stood. A fast writer gets a little further.
  void save(bool signal_killed_job) {
    const bool was_at_once = signal_killed_job && now() < began_at_ + 500ms;
    for (const auto& [path, size] : open_at_first_) {
      if (was_at_once || size_or_zero(root_ / path) == size) paths_.push_back(path);
    }
    // Never shortened to nothing, since it may be read meanwhile.
    const Fd file = try_open_file(folder_.cut_off(), O_WRONLY | O_CREAT);
    const std::string text = join(paths_, {"\0", 1});
    if (::write(file.get(), text.data(), text.size()) >= 0) std::ignore = ::ftruncate(file.get(), std::ssize(text));
  }

 private:
  RunFolder folder_;
  fs::path root_;
  Instant began_at_ = now();
  std::map<std::string, std::uint64_t> open_at_first_;
  Words paths_;
};

// A pod may lose its node with no notice, and its files are then read from another.
void note_files_being_written(const RunFolder& folder, std::string& noted) try {
  const std::string open = join(files_being_written(descendants(), fs::canonical(folder.work())), {"\0", 1});
  if (open != noted) write_file_atomically(folder.cut_off(), open);
  noted = open;
} catch (const std::exception&) {
  // It is tried again in a second.
}

// What an earlier attempt wrote is a result still, so it is left out. Returns when the last file was changed.
Instant save_baseline(const RunFolder& folder) {
  Words environments;
  Manifest present = scan_job_folder(folder.tree(), {}, &environments);
  const std::string prefix = folder.subfolder().empty() ? "" : folder.subfolder() + "/";
  Manifest restored = load_manifest_if_any(folder.restored());
  for (Entry& entry : restored) entry.path.insert(0, prefix);
  Instant newest;
  for (const Entry& entry : present) newest = std::max(newest, entry.changed_at());
  mark_metric_files(folder, prefix.empty() ? present : inside(folder.subfolder(), present));
  present = missing_from(restored, std::move(present));
  if (!prefix.empty()) save_manifest(folder.tree_baseline(), present);
  const Manifest baseline = inside(folder.subfolder(), std::move(present));
  if (!environments.empty()) write_file_atomically(folder.environments(), join(environments, {"\0", 1}));
  save_manifest(folder.baseline(), baseline);
  for (const fs::path& file : {folder.baseline(), folder.tree_baseline(), folder.environments()})
    ::chmod(file.c_str(), 0644);
  return newest;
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
    // The end of a child cuts a poll short.
    for (const Instant deadline = now() + patience; reap(); ::poll(nullptr, 0, 10)) {
      if (now() >= deadline) return false;
    }
    return true;
  }

  // Every process gets the whole grace period: a shell dies at once, while the Python below it saves a checkpoint.
  // Where there are ranks only they are told, since a launcher that is told kills them within seconds.
  void end(Seconds grace, const std::vector<pid_t>& ranks, const std::function<void()>& before_killing) {
    if (!reap()) return;
    signal_all(ranks.empty() ? descendants() : ranks, SIGTERM);
    signal_all(descendants(), SIGCONT);
    if (wait_until_gone(grace)) return;
    before_killing();
    for (int round = 0; round < 50 && reap(); ++round) {
      signal_all(descendants(), SIGKILL);
      wait_until_gone(100ms);
    }
  }

 private:
  pid_t job_;
  std::optional<int> status_;
};

void wait_for_end_or_stop(JobTree& tree, PythonWatch& python, const RunFolder& folder, const wire::Start& start) {
  bool told_to_stop = false;
  std::string open_files;
  Instant next_look_at = start.is_in_pod ? now() + 1s : kNever;
  while (tree.reap() && !tree.status() && interruptions() == 0 && !told_to_stop) {
    if (now() > next_look_at) {
      next_look_at = now() + 1s;
      note_files_being_written(folder, open_files);
    }
    python.poll();
    told_to_stop = wait_until_ready(STDIN_FILENO, POLLIN, kCancelCheckInterval);
  }
}

}  // namespace

int init(const RunFolder& folder) {
  count_signals({SIGTERM, SIGINT, SIGHUP});
  wake_on_child_exit();
  const auto start = std::get<wire::Start>(wire::Channel(Fd(::dup(STDIN_FILENO)), Fd()).receive());
  // Jobs that a controller has started on its own host have to outlive it.
  const bool is_controller = start.role == wire::Role::kController;
  if (!is_controller) ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const Vendor& vendor : all_vendors()) {
    const std::string& name = vendor.runtime_fault_variable;
    if (const auto fault = name.empty() ? std::nullopt : environment_value(name))
      throw Error(fmt::format("the container has no {} devices: {}={}", vendor.id, name, *fault));
  }
  std::optional<JobTerminal> terminal;
  if (start.screen) terminal.emplace(folder, *start.screen);
  JobStart job(folder, start);
  JobTree tree(job.start(terminal ? terminal->path() : fs::path()).release());

  PythonWatch python(folder, start);
  wait_for_end_or_stop(tree, python, folder, start);
  const bool shut_down = interruptions() > 0;
  if (is_controller) {  // its supervisors are safe to kill at any moment, which the keeper does
    exit_status::write(folder, shut_down ? exit_status::kShutDown : tree.status().value_or(128 + SIGKILL));
    return 0;
  }
  if (tree.status()) {
    try_open_file(folder.exited(), O_WRONLY | O_CREAT);  // so that no limit which passes from here on is blamed
    python.guess();
    tree.wait_until_gone(1s);  // lets that finish, and a `tee`
  }
  const bool has_ranks = !tree.status() && start.variables.contains(rank_variables::kLauncher);
  if (has_ranks) try_open_file(folder.stopping(), O_WRONLY | O_CREAT);
  std::optional<CutOffFiles> cut_off;
  if (!tree.status() && path_exists(folder.work())) cut_off.emplace(folder);
  tree.end(tree.status() ? std::min<Seconds>(start.grace, 5s) : start.grace,
           has_ranks ? processes_with_variable(rank_mark(start.variables.at("RRUN_JOB"))) : std::vector<pid_t>(), [&] {
             if (cut_off) cut_off->save_all_open();
           });
  terminal.reset();
  if (cut_off) cut_off->save(tree.status() == 128 + SIGTERM);
  if (start.role != wire::Role::kDev) std::ranges::for_each(items_in(start.variables.at("RRUN_SCRATCH")), remove_tree);
  exit_status::write(folder, shut_down ? exit_status::kShutDown : tree.status().value_or(128 + SIGKILL));
  // A shell on a dev machine may yet write more.
  if (chown_back(folder) && start.role == wire::Role::kJob) try_open_file(folder.chowned(), O_WRONLY | O_CREAT);
  return 0;
}

int begin(const RunFolder& folder, const Words& command) {
  Variables variables = current_environment();
  // Doing it later would make the files of --setup look changed.
  if (variables.erase(kSetupHasRun) > 0) chown_back(folder);
  const bool is_resumed = path_exists(folder.baseline());
  const Instant changed_at = is_resumed ? now() : save_baseline(folder);
  const auto input = variables.extract(kInputVariable);
  const auto live_source = variables.extract(kLiveSourceVariable);
  const auto repositories = variables.extract(kRepositoriesVariable);
  remember_setup(folder, variables);
  // They come without the files' content, which `git diff` would look for until it knows that they are unchanged.
  for (const std::string& top : repositories ? shell_split(repositories.mapped()) : Words())
    run_to_end({{"git", "update-index", "-q", "--refresh"}, folder.tree() / top, variables}, 30min);
  if (live_source) import_from_copy(live_source.mapped(), folder.tree(), command, variables);
  note_likely_python(folder, command, variables);
  const bool has_terminal = input && take_input(input.mapped());
  write_all(open_file(folder.job_pid(), O_WRONLY | O_CREAT).get(), std::to_string(::getpid()), "the job's id");
  std::error_code deleted;
  if (const fs::path here = fs::current_path(deleted);
      fs::relative(here, folder.work(), deleted).native().starts_with("..")) {
    write_all(STDERR_FILENO,
              fmt::format("rrun: warning: --setup left the job's folder for {}; files written there do not come back\n",
                          printable(here.native())),
              "stderr");
  }
  // A tick of the file clock lies between, so that the command's first write is told from the last before it.
  pause(std::min<Seconds>(changed_at + 20ms - now(), 10ms));
  // Ranks open stdout for themselves, so what a launcher has to say stays on stderr.
  const std::string launcher = environment_value(rank_variables::kLauncher).value_or("");
  if (!has_terminal && (launcher.empty() || launcher == rank_variables::kOwnMpirun))
    ::dup2(open_file(folder.stdout_pipe(), O_WRONLY).get(), STDOUT_FILENO);
  try {
    become(launcher.empty() ? Command{command, {}, variables} : launcher_command(folder, command, variables));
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
