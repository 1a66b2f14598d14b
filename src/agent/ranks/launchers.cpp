#include "agent/ranks/launchers.hpp"

#include <unistd.h>

#include <algorithm>

#include "agent/os/sockets.hpp"
#include "agent/ranks/rank.hpp"
#include "base/files.hpp"
#include "wire/names.hpp"

namespace rrun::agent {
namespace {

struct Layout {
  Words addresses;
  std::string node;
  std::string procs;
  std::string master_port;

  [[nodiscard]] bool has_many_nodes() const { return addresses.size() > 1; }
};

fs::path write_hostfile(const RunFolder& folder, const Layout& layout) {
  std::string lines;
  for (const std::string& address : layout.addresses) lines += fmt::format("{} slots={}\n", address, layout.procs);
  write_file_atomically(folder.control_folder() / "hostfile", lines);
  return folder.control_folder() / "hostfile";
}

// As variables, which Open MPI 4 and 5 each pick their own from, and which also reach an mpirun that the user calls.
void teach_mpirun_the_nodes(const RunFolder& folder, const Layout& layout, Variables& variables) {
  const fs::path shell = folder.control_folder() / "call-node";
  write_file_atomically(shell, fmt::format("exec {} call-node \"$@\"\n", shell_quote(own_executable().native())));
  // Daemons on the other nodes look the first word up too, and only this node has the file.
  variables["OMPI_MCA_plm_rsh_agent"] = variables["PRTE_MCA_plm_ssh_agent"] = "/bin/sh " + shell.native();

  // A daemon that has detached can die unseen, and mpirun would wait for it for ever.
  variables["OMPI_MCA_orte_leave_session_attached"] = variables["PRTE_MCA_prte_leave_session_attached"] = "1";
  variables["OMPI_MCA_plm_rsh_no_tree_spawn"] = variables["PRTE_MCA_plm_ssh_no_tree_spawn"] = "1";
  variables["OMPI_MCA_orte_default_hostfile"] = variables["PRTE_MCA_prte_default_hostfile"] =
      write_hostfile(folder, layout);
}

// Paths differ from node to node, so each takes the wrapper from its own variables. The wrapper also binds to cores,
// which spares us the mapping options that Open MPI 4 and 5 disagree on.
Words mpirun(const Layout& layout) {
  const std::string ranks = std::to_string(std::stoul(layout.procs) * layout.addresses.size());
  const std::string wrapper = R"(exec "$RRUN_AGENT" rank "$RRUN_RUN_FOLDER")";
  return {"mpirun", "--oversubscribe", "--bind-to", "none", "-n", ranks, "/bin/sh", "-c", wrapper};
}

// Through the command's own Python where it names one: torchrun in PATH may belong to another. Underscores suit all
// versions.
Words torchrun(const Layout& layout, const std::string& program) {
  const bool is_python = fs::path(program).filename().native().starts_with("python");
  return (is_python ? Words{program, "-m", "torch.distributed.run"} : Words{"torchrun"}) +
         Words{fmt::format("--nnodes={}", layout.addresses.size()),
               "--nproc_per_node=" + layout.procs,
               "--node_rank=" + layout.node,
               "--master_addr=" + layout.addresses.front(),
               "--master_port=" + layout.master_port,
               "--no_python"};
}

Words deepspeed(const RunFolder& folder, const Layout& layout) {
  Words words = {"deepspeed", "--no_local_rank", "--no_python", "--master_addr=" + layout.addresses.front(),
                 "--master_port=" + layout.master_port};
  append(words, layout.has_many_nodes() ? Words{"--hostfile=" + write_hostfile(folder, layout).native(), "--no_ssh",
                                                "--node_rank=" + layout.node}
                                        : Words{"--num_nodes=1", "--num_gpus=" + layout.procs});
  return words;
}

std::string variable(const char* name) { return environment_value(name).value_or(""); }

int shell_port_of(std::size_t node) { return std::stoi(split(variable(rank_variables::kShellPorts), ',').at(node)); }

}  // namespace

Command launcher_command(const RunFolder& folder, const Words& command, Variables variables) {
  const std::string launcher = variables[rank_variables::kLauncher];
  const Layout layout{split(variables["RRUN_NODE_IPS"], ','), variables["RRUN_NODE_RANK"],
                      variables[rank_variables::kProcs], variables["MASTER_PORT"]};
  const bool is_mpi = launcher == "mpi" || launcher == rank_variables::kOwnMpirun;
  prepare_for_ranks(command, variables);
  variables["RRUN_AGENT"] = own_executable();
  variables["RRUN_RUN_FOLDER"] = folder.root;
  if (is_mpi && layout.node != "0") return {{own_executable(), "await-mpirun", folder.root}, {}, variables};
  if (is_mpi && layout.has_many_nodes()) teach_mpirun_the_nodes(folder, layout, variables);
  if (is_mpi) return {launcher == "mpi" ? mpirun(layout) : command, {}, variables};
  const Words engine = launcher == "torchrun" ? torchrun(layout, command.front()) : deepspeed(folder, layout);
  return {engine + Words{own_executable(), "rank", folder.root}, {}, variables};
}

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
