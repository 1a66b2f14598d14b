#include <unistd.h>

#include "base/signals.hpp"
#include "cli/commands/commands.hpp"
#include "control/kept_machines.hpp"
#include "job/values.hpp"
#include "ledger/nodes.hpp"
#include "text/encodings.hpp"
#include "transport/agent_link.hpp"
#include "transport/ports.hpp"

namespace rrun::cli {
namespace {

bool is_open_to_exec(Ledger& ledger, const RunRecord& run) {
  const bool is_running = run.life.stage == Stage::kRunning && !run.life.parked;
  return is_running || (run.life.stage == Stage::kReleased && is_waiting_for_a_run(ledger.machine(run.machine_id)));
}

RunRecord node_to_enter(Context& context) {
  const RunRecord whole = context.named_run();
  if (whole.is_series())
    throw Error(fmt::format("run {} has several jobs", whole.id),
                fmt::format("Name one of those that `rrun show {}` lists.", whole.id));
  const std::string number = context.invocation().value("--node");
  const int node = number.empty() ? 0 : checked::count(number, 0);
  if (node >= whole.job.nodes) throw Error(fmt::format("run {} has no node {}", whole.id, node), "Nodes count from 0.");
  RunRecord run = context.ledger().run(node == 0 ? whole.id : node_run_id(whole.id, node));
  if (is_open_to_exec(context.ledger(), run)) return run;
  const char* cure = run.kind == RunKind::kDev && run.life.parked ? "`rrun dev` resumes it."
                     : run.life.stage < Stage::kRunning           ? "Try again once it has started."
                                                        : "--keep or --keep-on-failure leaves a machine up for a look.";
  throw Error(fmt::format("run {} is not running: its state is {}", run.id, state_name(run.life)), cure);
}

// The words are encoded, so that no shell on the way reads them. The link also puts this version's agent in place.
Command command_to_enter(Context& context, const RunRecord& run, const Words& words, Terminal terminal) {
  const auto transport = transport_to(context.ledger(), run);
  const std::string encoded = to_base64(words.empty() ? "" : join(words, {"\0", 1}) + '\0');
  return transport->command(
      fmt::format("{} '{}'", transport->open_line(context.cancel_check())->agent_command("enter", run.id), encoded),
      terminal);
}

int wait_for_exec(const Command& command, const ChildSetup& streams) {
  Process ssh(command, streams);
  while (!ssh.wait_for(kCancelCheckInterval) && interruptions() == 0) continue;
  return interruptions() > 0 ? kExitCancelled : ssh.wait_for(0s).value_or(kExitFailure);
}

}  // namespace

bool has_terminal() { return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0; }

int exec_beside_job(Context& context, const RunRecord& run, const Words& words) {
  if (has_terminal()) become(command_to_enter(context, run, words, Terminal::kYes));
  return wait_for_exec(command_to_enter(context, run, words, Terminal::kNo),
                       {.input = STDIN_FILENO, .output = STDOUT_FILENO, .errors = STDERR_FILENO});
}

int exec_unattended(Context& context, const RunRecord& run, const Words& words) {
  return wait_for_exec(command_to_enter(context, run, words, Terminal::kNo), {.errors = STDERR_FILENO});
}

int ssh_command(Context& context) { return exec_beside_job(context, node_to_enter(context), {}); }

int exec_command(Context& context) {
  const Words& words = context.invocation().job_command;
  if (words.empty())
    throw Error("there is no command to run", "Give one after --, as in: rrun exec last -- nvidia-smi");
  return exec_beside_job(context, node_to_enter(context), words);
}

int forward_command(Context& context) {
  const std::string pair = checked::port_pair(context.invocation().second_operand);
  const RunRecord run = node_to_enter(context);
  check_ports({pair}, traits_of(run.job).is_this_computer);
  context.display().note(fmt::format("Port {} of run {} is at http://127.0.0.1:{} until Ctrl-C", split(pair, ':')[1],
                                     run.id, split(pair, ':')[0]));
  PortForwards forwards({pair});
  // By a relaunch.
  const auto may_come_back = [&] { return context.ledger().run(run.id).life.stage < Stage::kRunning; };
  for (; is_open_to_exec(context.ledger(), context.ledger().run(run.id)) || may_come_back();
       pause(200ms, context.cancel_check())) {
    const std::string complaint = forwards.poll([&] { return transport_to(context.ledger(), run); });
    if (!complaint.empty()) throw Error("the port cannot be forwarded: " + complaint, "Choose another for this side.");
  }
  context.display().note("The job has ended");
  return 0;
}

}  // namespace rrun::cli
