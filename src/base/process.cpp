#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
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

// All that exec needs, laid out beforehand: a forked child of a threaded program may not allocate.
class Executable {
 public:
  explicit Executable(const Command& command) : words_(command.words), folder_(command.folder) {
    for (const auto& [name, value] : command.environment ? *command.environment : current_environment()) {
      assignments_.push_back(fmt::format("{}={}", name, value));
    }
    for (std::string& word : words_) arguments_.push_back(word.data());
    for (std::string& assignment : assignments_) variables_.push_back(assignment.data());
    arguments_.push_back(nullptr);
    variables_.push_back(nullptr);
  }

  // Returns only on failure, with errno set.
  void exec() {
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    for (const int number : {SIGPIPE, SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGIO}) std::signal(number, SIG_DFL);
    if (!folder_.empty() && ::chdir(folder_.c_str()) != 0) return;
    environ = variables_.data();  // so that the child's own PATH is searched
    ::execvp(arguments_[0], arguments_.data());
  }

 private:
  Words words_;
  fs::path folder_;
  Words assignments_;
  std::vector<char*> arguments_;
  std::vector<char*> variables_;
};

// Gives the child its descriptors and closes all others. Returns where `report` went.
int arrange_descriptors(const ChildSetup& setup, int report) {
  constexpr int kReport = kExtraDescriptor + 1;
  const int null = ::open("/dev/null", O_RDWR);
  std::array sources = {setup.input, setup.output, setup.errors, setup.extra, report};
  for (int& source : sources) source = ::fcntl(source >= 0 ? source : null, F_DUPFD, kReport + 1);
  int target = 0;
  for (const int source : sources) ::dup2(source, target++);
  if (setup.extra < 0) ::close(kExtraDescriptor);
  ::fcntl(kReport, F_SETFD, FD_CLOEXEC);
#ifdef __GLIBC__
  ::closefrom(kReport + 1);
#else
  for (int fd = kReport + 1; fd < 4096; ++fd) ::close(fd);
#endif
  return kReport;
}

}  // namespace

SpawnError::SpawnError(const std::string& program, int number)
    : Error(fmt::format("cannot run {}: {}", in_quotes(program),
                        number == ENOENT ? "command not found" : std::generic_category().message(number)),
            number == ENOENT ? "Install it, or check its name and PATH." : ""),
      number_(number) {}

int SpawnError::shell_status() const { return number_ == ENOENT ? 127 : 126; }

Process::Process(const Command& command, const ChildSetup& setup) {
  Executable executable(command);
  Pipe report = make_pipe();
  pid_ = ::fork();
  if (pid_ < 0) throw_errno("start", command.words.front());
  if (pid_ == 0) {
    if (setup.own_session) ::setsid();
    const int report_fd = arrange_descriptors(setup, report.write_end.get());
    executable.exec();
    const int number = errno;
    ::_exit(::write(report_fd, &number, sizeof number) > 0 ? 127 : 126);
  }
  report.write_end.close();
  int number = 0;
  if (::read(report.read_end.get(), &number, sizeof number) > 0) {
    ::waitpid(pid_, nullptr, 0);
    throw SpawnError(command.words.front(), number);
  }
}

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

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void become(const Command& command) {
  char** const own_variables = environ;
  Executable executable(command);
  executable.exec();
  environ = own_variables;
  throw SpawnError(command.words.front(), errno);
}

bool is_installed(const std::string& program) {
  return std::ranges::any_of(
      split(environment_value("PATH").value_or("/usr/bin:/bin"), ':'),
      [&](const std::string& folder) { return ::access((fs::path(folder) / program).c_str(), X_OK) == 0; });
}

Finished run_to_end(const Command& command, Seconds time_limit, const CancelCheck& cancel_check) try {
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  Process child(command, {.output = output.write_end.get(), .errors = errors.write_end.get()});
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
