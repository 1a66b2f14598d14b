// rrun-controller, the program that rrun sends to a controller. Its roles, each a process of its own:
//
//   control  the controller's job                  answer   tells a computer what is new, and takes its orders
//   reach    runs a line on one run's machine      forward  the same, with ports
//
// It is also the supervisor of each run there, as rrun is on the user's computer.

#include <unistd.h>

#include "base/files.hpp"
#include "base/signals.hpp"
#include "base/system.hpp"
#include "base/units.hpp"
#include "controller/control.hpp"
#include "job/carried.hpp"
#include "relay/answering.hpp"
#include "relay/parcel.hpp"
#include "series/series_supervisor.hpp"
#include "target/built_in/built_in.hpp"
#include "transport/agents.hpp"

namespace rrun {

// They lie beside this program.
std::vector<AgentProgram> embedded_agents() {
  static const Variables kAgents = [] {
    Variables agents;
    for (const fs::path& file : items_in(own_executable().parent_path())) {
      const Words name = split(file.filename().native(), '-');
      if (name.front() == "agent") agents[name.back()] = read_file(file, kGiB);
    }
    return agents;
  }();
  return each_of(kAgents, [](const auto& agent) { return AgentProgram{agent.first, agent.second}; });
}

std::vector<AgentProgram> embedded_controllers() { return {}; }

namespace {

[[noreturn]] void go_to_machine(Ledger& ledger, const Words& words) {
  const std::unique_ptr<Transport> transport = transport_to(ledger, ledger.run(words.at(1)));
  const auto forwarding =
      words.front() == "forward" ? transport->forward({words.begin() + 3, words.end()}, words.at(2)) : std::nullopt;
  become(forwarding.value_or(transport->command(words.at(2))));
}

void play_role(const Words& words) {
  use_backends(built_in_backends());
  const std::string role = words.empty() ? "" : words.front();
  if (role == kSuperviseCommand) return void(supervisor_main({words.begin() + 1, words.end()}, supervise_any));
  if (!environment_value(carried::kController)) throw Error("this program is started by rrun, not by hand");
  Ledger ledger(Home::from_environment());
  if (role == "control") return control(ledger, split(environment_value(carried::kNotify).value_or(""), '\n'));
  if (role == "answer") return write_all(STDOUT_FILENO, relay::answer(ledger, read_file("-", kGiB)), "stdout");
  go_to_machine(ledger, words);
}

}  // namespace
}  // namespace rrun

int main(int argc, char** argv) try {
  rrun::prepare_standard_streams();
  rrun::keep_freed_memory();
  rrun::play_role({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& failure) {
  const rrun::Error error = rrun::as_error(failure);
  const std::string line = std::string(error.what()) + (error.cure().empty() ? "" : ". ") + error.cure() + "\n";
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, line.data(), line.size());
  return 1;
}
