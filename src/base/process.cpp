#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/units.hpp"

#ifdef __APPLE__
extern char** environ;
#endif

namespace rrun {
namespace {

constexpr std::array kSignalsToReset = {SIGPIPE, SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGIO};

// A list of words as exec takes it. It points into `words`.
std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers = each_of(words, [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  pointers.push_back(nullptr);
  return pointers;
}

Words assignments(const Variables& variables) {
  return each_of(variables, [](const auto& variable) { return variable.first + "=" + variable.second; });
}

// Empty if there is none. posix_spawnp would search our own PATH, not the child's.
fs::path search_path(const std::string& program, const Variables& variables, int access) {
  for (const std::string& folder : split(variables.contains("PATH") ? variables.at("PATH") : "/usr/bin:/bin", ':')) {
    fs::path file = fs::path(folder.empty() ? "." : folder) / program;
    if (std::error_code missing; ::access(file.c_str(), access) == 0 && !fs::is_directory(file, missing)) return file;
  }
  return {};
}

// Empty if it is missing. One that may not be run is found too, so that its start tells why.
fs::path locate(const std::string& name, const Variables& variables) {
  if (contains(name, "/"))
    return name.starts_with('/') && ::access(name.c_str(), F_OK) != 0 && errno == ENOENT ? "" : name;
  fs::path first = search_path(name, variables, F_OK);
  if (first.empty() || ::access(first.c_str(), X_OK) == 0) return first;
  const fs::path later = find_program(name, variables);
  return later.empty() ? first : later;
}

Variables environment_of(const Command& command) {
  return command.environment ? *command.environment : current_environment();
}

class Spawner {
 public:
  Spawner(const ChildSetup& setup, const fs::path& folder) {
    ::posix_spawn_file_actions_init(&actions_);
    ::posix_spawnattr_init(&attributes_);
    int target = 0;
    const std::vector<int> sources = std::vector{setup.input, setup.output, setup.errors, setup.extra} + setup.more;
    const int first_free = static_cast<int>(sources.size());
    for (const int source : sources) {
      if (source >= 0) {  // by way of a copy, as a source may be another's target
        const Fd& copy = copies_.emplace_back(::fcntl(source, F_DUPFD_CLOEXEC, first_free));
        ::posix_spawn_file_actions_adddup2(&actions_, copy.get(), target);
      } else if (target < kExtraDescriptor) {
        ::posix_spawn_file_actions_addopen(&actions_, target, "/dev/null", O_RDWR, 0);
      }
      ++target;
    }
    if (!folder.empty()) ::posix_spawn_file_actions_addchdir_np(&actions_, folder.c_str());

    int flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (setup.own_session ? POSIX_SPAWN_SETSID : 0);
#ifdef __APPLE__
    flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
#else
    ::posix_spawn_file_actions_addclosefrom_np(&actions_, setup.extra >= 0 ? first_free : kExtraDescriptor);
#endif
    ::posix_spawnattr_setflags(&attributes_, static_cast<short>(flags));
    sigset_t signals;
    sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes_, &signals);
    for (const int number : kSignalsToReset) sigaddset(&signals, number);
    ::posix_spawnattr_setsigdefault(&attributes_, &signals);
  }

  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;

  ~Spawner() {
    ::posix_spawn_file_actions_destroy(&actions_);
    ::posix_spawnattr_destroy(&attributes_);
  }

  pid_t spawn(Words words, const Variables& variables) {
    const std::string name = words.front();
    const fs::path program = locate(name, variables);
    if (program.empty()) throw SpawnError(name, ENOENT);
    pid_t pid = -1;
    const int failure = ::posix_spawn(&pid, program.c_str(), &actions_, &attributes_, pointers_to(words).data(),
                                      pointers_to(assignments(variables)).data());
    if (failure == 0) return pid;
    if (failure != ENOEXEC) throw SpawnError(name, failure);
    words.front() = program;  // a script with no #! line, which a shell would run too
    words.insert(words.begin(), "/bin/sh");
    return spawn(words, variables);
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  std::vector<Fd> copies_;
};

}  // namespace

SpawnError::SpawnError(const std::string& program, int number)
    : Error(fmt::format("cannot run {}: {}", in_quotes(program),
                        number == ENOENT ? "command not found" : std::generic_category().message(number)),
            number == ENOENT ? "Install it, or check its name and PATH." : ""),
      number_(number) {}

int SpawnError::shell_status() const { return number_ == ENOENT ? 127 : 126; }

Process::Process(const Command& command, const ChildSetup& setup)
    : pid_(Spawner(setup, command.folder).spawn(command.words, environment_of(command))) {}

Process::~Process() {
  if (pid_ < 0 || status_) return;
  // SIGTERM first, because sudo passes that on to its child.
  for (const int number : {SIGTERM, SIGKILL}) {
    ::kill(pid_, number);
    if (wait_for(1s)) return;
  }
}

std::optional<int> Process::wait_for(Seconds patience) {
  const Instant deadline = now() + patience;
  for (Seconds delay = 200us; !status_; delay = std::min<Seconds>(delay * 2, 20ms)) {
    int wait_status = 0;
    if (const pid_t ended = ::waitpid(pid_, &wait_status, WNOHANG); ended != 0) {
      status_ = ended > 0 ? shell_status(wait_status) : 255;  // a status that another has taken is no success
    } else if (now() >= deadline) {
      break;
    } else {
      pause(delay);
    }
  }
  return status_;
}

void Process::signal(int number) const {
  if (pid_ > 0 && !status_) ::kill(pid_, number);
}

AdoptedProcess::AdoptedProcess(pid_t pid, const Fd& pipe) : pid_(pid), pipe_(::fcntl(pipe.get(), F_DUPFD_CLOEXEC, 0)) {}

// Once the pipe has ended, the number may be another process's.
AdoptedProcess::~AdoptedProcess() {
  if (!pipe_) return;
  std::string unread;
  for (const Instant end = now() + 200ms; now() < end; unread.clear()) {
    if (wait_until_ready(pipe_.get(), POLLIN, end - now()) && !read_some(pipe_.get(), unread, kMiB)) return;
  }
  ::kill(pid_, SIGTERM);
}

PipedChild PipedChild::start(const Command& command, bool own_session) {
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  return {Process(command, {.input = input.read_end.get(),
                            .output = output.write_end.get(),
                            .errors = errors.write_end.get(),
                            .own_session = own_session}),
          std::nullopt, std::move(input.write_end), std::move(output.read_end), std::move(errors.read_end)};
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void become(const Command& command) {
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const int number : kSignalsToReset) std::signal(number, SIG_DFL);

  const Words assigned = assignments(environment_of(command));
  const std::vector<char*> words = pointers_to(command.words);
  std::vector<char*> variables = pointers_to(assigned);
  char** const own_variables = std::exchange(environ, variables.data());  // so that the command's own PATH is searched
  if (command.folder.empty() || ::chdir(command.folder.c_str()) == 0) ::execvp(words.front(), words.data());
  environ = own_variables;
  throw SpawnError(command.words.front(), errno);
}

fs::path find_program(const std::string& program, const Variables& variables) {
  return search_path(program, variables, X_OK);
}

bool is_installed(const std::string& program) { return !find_program(program, current_environment()).empty(); }

Finished run_to_end(const Command& command, Seconds time_limit, const CancelCheck& cancel_check, int input) try {
  // Tools are often asked for in vain, and the first exception of a static program takes it milliseconds.
  if (locate(command.words.front(), environment_of(command)).empty())
    return {127, "", SpawnError(command.words.front(), ENOENT).what()};
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  Process child(command, {.input = input, .output = output.write_end.get(), .errors = errors.write_end.get()});
  output.write_end.close();
  errors.write_end.close();
  Finished finished;
  std::array<pollfd, 2> streams = {{{output.read_end.get(), POLLIN, 0}, {errors.read_end.get(), POLLIN, 0}}};
  for (const Instant deadline = now() + time_limit; now() < deadline;) {
    if (cancel_check) cancel_check();
    // A daemon that the child started may hold the pipes open, so only the child's own end counts.
    const bool closed = streams[0].fd < 0 && streams[1].fd < 0;
    const auto status = child.wait_for(closed ? kCancelCheckInterval : 0s);
    const int ready = ::poll(streams.data(), streams.size(), status || closed ? 0 : 100);
    if (status && ready == 0) return {*status, std::move(finished.output), std::move(finished.errors)};
    for (pollfd& stream : streams) {
      std::string& text = &stream == streams.data() ? finished.output : finished.errors;
      if (ready > 0 && stream.revents != 0 && !read_some(stream.fd, text, kMiB)) stream.fd = -1;
    }
  }
  return {124, finished.output, finished.errors + "\nno answer within " + format_duration(time_limit)};
} catch (const SpawnError& error) {
  return {error.shell_status(), "", error.what()};
}

}  // namespace rrun
