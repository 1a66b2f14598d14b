#include "agent/ranks/mpi_shell.hpp"

#include <unistd.h>

#include <algorithm>

#include "agent/os/sockets.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "wire/rank_variables.hpp"

namespace rrun::agent {
namespace {

std::string variable(const char* name) { return environment_value(name).value_or(""); }

int shell_port_of(std::size_t node) { return std::stoi(split(variable(rank_variables::kShellPorts), ',').at(node)); }

}  // namespace

int call_node(const Words& arguments) {
  const auto host = std::ranges::find_if(arguments, [](const std::string& word) { return !word.starts_with('-'); });
  const Words addresses = split(variable("RRUN_NODE_IPS"), ',');
  const auto node = host == arguments.end() ? addresses.end() : std::ranges::find(addresses, *host);
  if (node == addresses.end()) throw Error("mpirun asked for a host that is not in RRUN_NODE_IPS");
  const int port = shell_port_of(static_cast<std::size_t>(node - addresses.begin()));
  // Its --setup may take longer than ours did. If it fails instead, the keeper ends this wait.
  Fd socket;
  while (!(socket = connect_within(*host, port, 5s))) pause(100ms);
  send_and_finish(socket, variable(rank_variables::kGroupKey) + "\n" + join({host + 1, arguments.end()}, " "));
  const std::string status = receive_all(socket, kForever).value_or("");
  return status.empty() ? 255 : std::stoi(status);
}

int await_mpirun(const RunFolder& folder) {
  const int port = shell_port_of(std::stoul(variable("RRUN_NODE_RANK")));
  const Fd listener = listen_on(port);
  if (!listener) throw_errno("listen for mpirun on port", std::to_string(port));
  const std::string greeting = variable(rank_variables::kGroupKey) + "\n";
  while (!path_exists(folder.stopping())) {
    const Fd caller = accept_within(listener, kCancelCheckInterval);
    const std::string request = receive_all(caller, 5s).value_or("");
    if (!request.starts_with(greeting)) continue;
    Process daemon({{"/bin/sh", "-c", request.substr(greeting.size())}},
                   {.output = STDERR_FILENO, .errors = STDERR_FILENO});
    send_and_finish(caller, std::to_string(daemon.wait_for(kForever).value_or(255)));
  }
  return 0;
}

}  // namespace rrun::agent
