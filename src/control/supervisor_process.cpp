#include "control/supervisor_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "wire/channel.hpp"

namespace rrun {
namespace {

// Its pipes follow the lock. Nothing if `pid` is no number.
std::shared_ptr<EarlyLogin> inherited_login(const std::string& pid) {
  const auto number = parse_number(pid);
  if (!number) return nullptr;
  Fd errors(kExtraDescriptor + 3);
  AdoptedProcess process(static_cast<pid_t>(*number), errors);
  return std::make_shared<EarlyLogin>(EarlyLogin{
      {std::nullopt, std::move(process), Fd(kExtraDescriptor + 1), Fd(kExtraDescriptor + 2), std::move(errors)}});
}

std::optional<Payload> receive_payload(const std::shared_ptr<EarlyLogin>& login) try {
  const auto start = std::get<wire::Start>(wire::Channel(Fd(::dup(STDIN_FILENO)), Fd()).receive());
  return Payload{start.command, start.setup, start.variables, start.docker_args, start.notify.urls, login};
} catch (const wire::LinkLost&) {
  return std::nullopt;
}

// A record lock beside the flock, because only that kind tells who holds it.
struct flock whole_file() {
  struct flock region {};
  region.l_type = F_WRLCK;
  region.l_whence = SEEK_SET;
  return region;
}

}  // namespace

bool is_supervised(const RunFiles& files) { return file_lock::is_held(files.supervisor_lock()); }

std::function<bool()> SupervisorRunner::start(const Home& home, const std::string& run_id, Fd lock, SupervisorMode mode,
                                              const std::optional<Payload>& payload) {
  Pipe pipe = make_pipe();
  const Fd log = try_open_file(home.run(run_id).supervisor_log(), O_WRONLY | O_CREAT | O_TRUNC);
  PipedChild login = payload && payload->login ? std::move(payload->login->shell) : PipedChild();
  const pid_t pid =
      Process({{own_executable(), kSuperviseCommand, home.root, run_id,
                mode == SupervisorMode::kCleanUpOnly ? "tidy"
                : login.input                        ? std::to_string(login.process.value().pid())
                                                     : "attend"}},
              {.input = pipe.read_end.get(),
               .errors = log.get(),
               .extra = lock.get(),
               .own_session = true,
               .more = login.input ? std::vector{login.input.get(), login.output.get(), login.errors.get()}
                                   : std::vector<int>()})
          .release();
  if (login.process) login.process->release();
  pipe.read_end.close();
  try {
    if (payload) {
      wire::Start start{payload->command, payload->setup, payload->variables, "", payload->docker_args};
      start.notify.urls = payload->notify;
      wire::Channel(Fd(), std::move(pipe.write_end)).send(start);
    }
  } catch (const wire::LinkLost&) {
    // It died at once, which whoever follows the run finds out.
  }
  return [pid, has_ended = false]() mutable { return has_ended = has_ended || ::waitpid(pid, nullptr, WNOHANG) != 0; };
}

std::optional<SupervisorProcess> try_start_supervisor(const Home& home, const std::string& run_id, SupervisorMode mode,
                                                      const std::optional<Payload>& payload) {
  make_private_folder(home.run(run_id).root);
  Fd lock = file_lock::try_acquire(home.run(run_id).supervisor_lock());
  if (!lock) return std::nullopt;
  return SupervisorProcess(home, run_id, std::move(lock), mode, payload);
}

void SupervisorRunner::kill(const RunFiles& files) {
  const Fd file = try_open_file(files.supervisor_identity(), O_RDWR);
  struct flock holder = whole_file();
  if (file && ::fcntl(file.get(), F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK && holder.l_pid > 0)
    ::kill(holder.l_pid, SIGKILL);
}

Fd seize_supervisor_lock(const RunFiles& files) {
  Fd lock;
  for (const Instant give_up_at = now() + 2s; !lock && now() < give_up_at;) {
    supervisor_runner->kill(files);
    lock = file_lock::try_acquire(files.supervisor_lock());
  }
  return lock;
}

void forget_stall_reason(Ledger& ledger, const std::string& run_id) {
  const Health health = ledger.run(run_id).health;
  if (health.stall_reason || health.setback || health.needs_credentials)
    ledger.update_run(run_id, [](RunRecord& run) { run.health = {}; });
}

int supervisor_main(const Words& arguments, Supervise supervise) {
  if (arguments.size() != 3) throw Error("a supervisor is started by rrun, not by hand");
  Ledger ledger(Home{arguments[0]});
  const Fd identity = try_open_file(ledger.home().run(arguments[1]).supervisor_identity(), O_RDWR | O_CREAT);
  struct flock region = whole_file();
  ::fcntl(identity.get(), F_SETLK, &region);
  supervise(ledger, arguments[1], arguments[2] == "tidy" ? SupervisorMode::kCleanUpOnly : SupervisorMode::kFull,
            receive_payload(inherited_login(arguments[2])));
  return 0;
}

}  // namespace rrun
