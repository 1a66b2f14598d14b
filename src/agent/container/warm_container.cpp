#include "agent/container/warm_container.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <set>

#include "agent/container/docker.hpp"
#include "agent/os/sockets.hpp"
#include "base/files.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"

namespace rrun::agent::warm_container {
namespace {

constexpr const char* kSocket = "socket";
constexpr const char* kMade = "has-container";

// By way of a descriptor, since a socket's path may have only about a hundred bytes.
Fd use_socket(const RunFolder& folder, int (*use)(int, const sockaddr*, socklen_t)) {
  const Fd directory = try_open_file(folder.kept(), O_PATH);
  return use_local_socket(fmt::format("/proc/self/fd/{}/{}", directory.get(), kSocket), SOCK_STREAM, use);
}

Fd connect_within(const RunFolder& folder, Seconds patience) {
  Fd socket;
  for (const Instant deadline = now() + patience; !(socket = use_socket(folder, ::connect)) && now() < deadline;)
    pause(2ms);
  return socket;
}

Instant time_to_leave(const RunFolder& folder) {
  return Instant(Seconds(parse_number(read_if_any(folder.kept_until(), kKiB)).value_or(0)));
}

}  // namespace

int keep_container_warm(const RunFolder& folder) {
  count_signals({SIGTERM, SIGINT, SIGHUP});
  wake_on_child_exit();
  fs::remove(folder.kept() / kSocket);
  const Fd listener = use_socket(folder, ::bind);
  if (!listener || ::listen(listener.get(), 4) != 0) throw_errno("listen in", folder.kept().native());
  ::chmod((folder.kept() / kSocket).c_str(), 0777);
  std::set<pid_t> inits;
  while (!inits.empty() || (interruptions() == 0 && now() < time_to_leave(folder))) {
    // One that hangs up at once only wanted to know that we are here.
    if (const Fd caller = accept_within(listener, 500ms); caller && wait_until_ready(caller.get(), POLLIN, 30s)) {
      char first = 0;
      if (::recv(caller.get(), &first, 1, MSG_PEEK) == 1) {
        inits.insert(Process({{own_executable(), "init", folder.root}}, {.input = caller.get(), .errors = caller.get()})
                         .release());
      }
    }
    for (pid_t ended = 0; (ended = ::waitpid(-1, nullptr, WNOHANG)) > 0;) inits.erase(ended);
    for (const pid_t init : interruptions() > 0 ? inits : std::set<pid_t>()) ::kill(init, SIGTERM);
  }
  return 0;
}

bool is_there_or_restarts(const RunFolder& folder) {
  stay_until(folder, now() + 1h);
  if (connect_within(folder, 0s)) return true;
  const auto docker = Docker::find();
  return docker && run_to_end({docker->command({"start", folder.container()})}, 2min).ok() &&
         connect_within(folder, 30s);
}

Fd start_init(const RunFolder& folder, const wire::Start& start) {
  stay_until(folder, now() + 1h);
  if (Fd socket = connect_within(folder, 0s)) return socket;
  open_file(folder.kept() / kMade, O_WRONLY | O_CREAT);
  const Finished made = run_to_end({Docker::require().warm_command(folder, start)}, 10min);
  Fd socket = made.ok() ? connect_within(folder, 30s) : Fd();
  if (!socket) throw Error(made.ok() ? "its container ended at once" : last_lines(made.errors, 6));
  return socket;
}

void stay_until(const RunFolder& folder, Instant end) {
  if (!path_exists(folder.kept())) return;
  write_in_place(folder.kept_until(), fmt::format("{:012.0f}", end.time_since_epoch().count()));
}

void remove(const RunFolder& folder, const std::string& container) {
  if (!path_exists(folder.kept() / kMade)) return;
  if (const auto docker = Docker::find()) docker->remove_container(container.empty() ? folder.container() : container);
  fs::remove(folder.kept() / kMade);
}

}  // namespace rrun::agent::warm_container
