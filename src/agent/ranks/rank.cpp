#include "agent/ranks/rank.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "wire/names.hpp"

namespace rrun::agent {
namespace {

constexpr const char* kCommand = "RRUN_RANK_COMMAND";
constexpr const char* kFolder = "RRUN_RANK_FOLDER";
constexpr const char* kMark = "RRUN_RANK_OF";

// DeepSpeed overwrites these with 0..N-1, which may be another run's devices.
constexpr std::array kDeviceVariables = {"CUDA_VISIBLE_DEVICES", "HABANA_VISIBLE_MODULES", "ROCR_VISIBLE_DEVICES"};

std::string saved_name(const char* name) { return fmt::format("RRUN_SAVED_{}", name); }

Command command_of_rank(Variables variables) {
  for (const auto& [name, mpi_name] : {std::pair{"RANK", "RANK"},
                                       {"LOCAL_RANK", "LOCAL_RANK"},
                                       {"WORLD_SIZE", "SIZE"},
                                       {"LOCAL_WORLD_SIZE", "LOCAL_SIZE"}}) {
    if (variables[rank_variables::kLauncher] == "mpi")
      variables[name] = variables[fmt::format("OMPI_COMM_WORLD_{}", mpi_name)];
  }
  variables.emplace("LOCAL_WORLD_SIZE", variables[rank_variables::kProcs]);
  for (const char* name : kDeviceVariables) {
    if (auto saved = variables.extract(saved_name(name))) variables[name] = saved.mapped();
  }
  variables[kMark] = variables["RRUN_JOB"];
  const Words words = shell_split(variables.extract(kCommand).mapped());
  const fs::path folder = variables["PWD"] = variables.extract(kFolder).mapped();
  return {words, folder, variables};
}

// A launcher that ends a rank signals only this process, or its whole group.
int wait_for_rank(const Command& command, const RunFolder& folder) {
  // Straight to this node's streams, so that output is exact, and is labelled with the node that wrote it.
  const Fd output = open_file(folder.stdout_pipe(), O_WRONLY);
  const Fd errors = open_file(folder.stderr_pipe(), O_WRONLY);
  try {
    Process rank(command, {.output = output.get(), .errors = errors.get()});
    for (bool passed_on = false; !rank.wait_for(kCancelCheckInterval);) {
      if (interruptions() > 0 && !std::exchange(passed_on, true)) rank.signal(SIGTERM);
    }
    return rank.wait_for(0s).value_or(0);
  } catch (const SpawnError& error) {
    write_all(errors.get(), fmt::format("rrun: {}\n", error.what()), "stderr");
    return error.shell_status();
  }
}

double topology_value(std::size_t cpu, const char* name, double otherwise) {
  const auto text = try_read_file(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, name), kKiB);
  return parse_number(trim(text.value_or(""))).value_or(otherwise);
}

Cores usable_cores() {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::map<std::pair<double, double>, std::vector<std::size_t>> by_socket_and_core;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) == 0) continue;
    by_socket_and_core[{topology_value(cpu, "physical_package_id", 0),
                        topology_value(cpu, "core_id", static_cast<double>(cpu))}]
        .push_back(cpu);
  }
  return each_of(by_socket_and_core, [](const auto& core) { return core.second; });
}

// Confines this process, and so its children, to its share of the cores that it may use.
void bind_to_share_of_cores(std::size_t rank, std::size_t ranks) {
  cpu_set_t share{};
  for (const auto& core : share_of_cores(usable_cores(), rank, ranks)) {
    for (const std::size_t cpu : core) CPU_SET(cpu, &share);
  }
  ::sched_setaffinity(0, sizeof share, &share);  // where that is forbidden, the rank runs unbound
}

}  // namespace

void prepare_for_ranks(const Words& command, Variables& variables) {
  variables[kCommand] = shell_join(command);
  variables[kFolder] = fs::current_path();
  for (const char* name : kDeviceVariables) {
    if (variables.contains(name)) variables[saved_name(name)] = variables[name];
  }
}

int run_rank(const RunFolder& folder) {
  count_signals({SIGTERM, SIGINT, SIGHUP});
  const Command command = command_of_rank(current_environment());
  const Variables& variables = *command.environment;
  if (variables.at(rank_variables::kLauncher) == "mpi")
    bind_to_share_of_cores(std::stoul(variables.at("LOCAL_RANK")), std::stoul(variables.at("LOCAL_WORLD_SIZE")));
  const int status = wait_for_rank(command, folder);
  // While the job is being stopped, a failure would make the launcher kill the ranks that are still saving.
  if (path_exists(folder.stopping())) return 0;
  if (status != 0 && interruptions() == 0) {
    const Fd note = try_open_file(folder.first_failure(), O_WRONLY | O_CREAT | O_EXCL);
    if (note)
      write_all(note.get(), fmt::format("{} {} {:.6f}", variables.at("RANK"), status, now().time_since_epoch().count()),
                "a note");
  }
  return status;
}

std::string rank_mark(const std::string& run_id) { return fmt::format("{}={}", kMark, run_id); }

std::optional<RankFailure> first_rank_failure(const RunFolder& folder) {
  const Words words = split(read_if_any(folder.first_failure(), kKiB), ' ');
  if (words.size() != 3) return std::nullopt;
  const auto number = [&](std::size_t index) { return parse_number(words[index]).value_or(0); };
  return RankFailure{static_cast<int>(number(0)), static_cast<int>(number(1)), Instant(Seconds(number(2)))};
}

Cores share_of_cores(const Cores& cores, std::size_t rank, std::size_t ranks) {
  if (cores.empty()) return {};
  const auto first = cores.begin() + static_cast<std::ptrdiff_t>(rank % ranks * cores.size() / ranks);
  return {first, first + static_cast<std::ptrdiff_t>(std::max<std::size_t>(1, cores.size() / ranks))};
}

}  // namespace rrun::agent
