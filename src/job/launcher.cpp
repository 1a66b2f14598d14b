#include "job/launcher.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "job/shell_command.hpp"
#include "job/shell_outline.hpp"

namespace rrun {
namespace {

std::string launcher_of_words(const Words& words) {
  const auto is_prefix = [](const std::string& word) {
    return word.empty() || contains(word, "=") || is_one_of(word, {"exec", "env", "time"});
  };
  const auto first = std::ranges::find_if_not(words, is_prefix);
  if (first == words.end()) return {};
  std::string program = std::filesystem::path(*first).filename();
  const auto next = std::find_if(first + 1, words.end(),
                                 [](const std::string& word) { return !word.empty() && !word.starts_with('-'); });
  const std::string argument = next == words.end() ? "" : std::filesystem::path(*next).filename();
  if (is_one_of(program, {"mpirun", "mpiexec", "torchrun", "deepspeed", "gaudi_spawn.py"})) return program;
  if (program == "accelerate" && argument == "launch") return "accelerate launch";
  const bool is_launching_module =
      is_one_of(argument, {"gaudi_spawn.py", "torch.distributed.run", "torch.distributed.launch"});
  return program.starts_with("python") && is_launching_module ? argument : "";
}

std::string launcher_of_command(const Words& words) {
  if (std::string launcher = launcher_of_words(words); !launcher.empty()) return launcher;
  const std::vector<Reading> readings = readings_of(words);
  const auto script = static_cast<std::size_t>(std::ranges::find(readings, Reading::kScript) - readings.begin());
  if (script == words.size()) return {};
  for (const Words& command : outline_of(words[script]).commands) {
    if (std::string launcher = launcher_of_command(command); !launcher.empty()) return launcher;
  }
  return {};
}

}  // namespace

std::string launcher_in(const Job& job) {
  return launcher_of_command(job.command.empty() ? Words{"sh", "-c", "--", job.script} : job.command);
}

}  // namespace rrun
