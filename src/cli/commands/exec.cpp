#include <unistd.h>

#include "base/signals.hpp"
#include "cli/commands/commands.hpp"
#include "cli/context/keyboard.hpp"
#include "control/kept_machines.hpp"
#include "job/values.hpp"
#include "ledger/nodes.hpp"
#include "transport/agent_link.hpp"
#include "transport/ports.hpp"

namespace rrun::cli {
namespace {

bool is_open_to_exec(Ledger& ledger, const RunRecord& run) {
  const bool is_running = run.life.stage == Stage::kRunning && !run.life.parked;
  // Only the cluster knows whether a job that nobody follows has left the queue, and a kept folder has no node.
  if (traits_of(run.job).is_queued) return is_running;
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
                     : traits_of(run.job).is_queued
                         ? "A cluster grants a node only while the job runs; `rrun dev` gets one to look around on."
                         : "--keep or --keep-on-failure leaves a machine up for a look.";
  if (run.life.stage == Stage::kEnded && !run.life.parked)
    throw Error(fmt::format("the job of run {} has ended", run.id),
                fmt::format("`rrun fetch {}` brings its results here.", run.id));
  throw Error(fmt::format("run {} is not running: its state is {}", run.id, state_name(run.life)), cure);
}

constexpr int kExitLinkLost = 255;  // as of ssh

int enter(Context& context, const RunRecord& run, const Words& words, Keyboard::Kind kind) {
  const bool is_terminal = kind == Keyboard::Kind::kTerminal;
  AgentLink link(*transport_to(context.ledger(), run), context.cancel_check());
  link.send(wire::Hello{run.id});
  link.send(wire::Enter{words, is_terminal ? std::optional(own_screen()) : std::nullopt});
  link.receive_a<wire::Report>();
  context.display().hand_over_keys(is_terminal);
  try {
    return Keyboard(kind).converse(link, [&](const wire::Shown& shown) {
      if (!shown.bytes.empty() && (shown.is_stderr || kind != Keyboard::Kind::kNone))
        context.display().job_output(shown.is_stderr ? STDERR_FILENO : STDOUT_FILENO, shown.bytes,
                                     context.cancel_check());
      return shown.status;
    });
  } catch (const wire::LinkLost& loss) {
    if (interruptions() > 0) throw Cancelled();
    context.report(loss);
    return kExitLinkLost;
  }
}

}  // namespace

int exec_beside_job(Context& context, const RunRecord& run, const Words& words) {
  return enter(context, run, words, has_terminal() ? Keyboard::Kind::kTerminal : Keyboard::Kind::kBytes);
}

int exec_unattended(Context& context, const RunRecord& run, const Words& words) {
  return enter(context, run, words, Keyboard::Kind::kNone);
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
