#include "job/command.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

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

Param parse_param(const std::string& text) {
  Param param{split_assignment(text)};
  param.adds = param.value && param.name.ends_with('+');
  param.removes = !param.value && param.name.starts_with('!');
  if (param.adds) param.name.pop_back();
  if (param.removes) param.name.erase(0, 1);
  return param;
}

std::string checked_param(const std::string& text) {
  const std::string name = parse_param(text).name;
  if (!is_plain(name, "_-."))
    throw Error(fmt::format("{} is not the name of a flag", in_quotes(name)), "Use letters, digits, '_', '-' and '.'.");
  return text;
}

Words params_to_arguments(const Words& params) {
  struct Given {
    std::size_t place;
    Words values;
  };
  std::map<std::string, Given> by_name;
  std::map<std::size_t, std::string> names;  // by the place at which each was first given
  for (std::size_t place = 0; place < params.size(); ++place) {
    const Param param = parse_param(params[place]);
    Given& given = by_name.try_emplace(param.name, Given{place}).first->second;
    names[given.place] = param.name;
    if (!param.adds) given.values.clear();
    if (param.value) given.values.push_back(*param.value);
    if (!param.removes) continue;
    names.erase(given.place);
    by_name.erase(param.name);
  }
  Words arguments;
  for (const auto& [place, name] : names) {
    const std::string flag = name.starts_with('-') ? name : "--" + name;
    const Words& given = by_name.at(name).values;
    if (given.size() == 1 && given[0].starts_with('-')) {
      arguments.push_back(flag + "=" + given[0]);  // on its own, the value would pass for a flag
    } else {
      arguments.push_back(flag);
      append(arguments, given);
    }
  }
  return arguments;
}

Words command_with_params(const Job& job) {
  const Words arguments = params_to_arguments(job.params);
  if (job.script.empty()) return job.command + arguments;
  if (arguments.empty()) return {"sh", "-c", job.script};
  std::string script = job.script;
  script.insert(outline_of(script).end_of_last_word, " " + shell_join(arguments));
  return {"sh", "-c", script};
}

bool can_take_params(const Job& job) {
  const std::vector<Words> commands =
      job.script.empty() ? std::vector<Words>{job.command} : outline_of(job.script).commands;
  if (commands.empty() || commands.back().empty()) return false;
  const Words& last = commands.back();
  return readings_of(last).back() != Reading::kScript || contains_any(last.back(), {"$0", "${0"});
}

std::string launcher_in(const Job& job) {
  return launcher_of_command(job.command.empty() ? Words{"sh", "-c", "--", job.script} : job.command);
}

}  // namespace rrun
