#include "job/params.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/shell.hpp"
#include "job/shell_command.hpp"
#include "job/shell_outline.hpp"

namespace rrun {
namespace {

struct Param {
  std::string name;
  std::optional<std::string> value;
  bool adds = false;
  bool removes = false;
};

Param parse_param(const std::string& text) {
  const Assignment assignment = split_assignment(text);
  Param param{assignment.name, assignment.value};
  param.adds = param.value && param.name.ends_with('+');
  param.removes = !param.value && param.name.starts_with('!');
  if (param.adds) param.name.pop_back();
  if (param.removes) param.name.erase(0, 1);
  return param;
}

}  // namespace

std::string checked_param(const std::string& text) {
  const std::string name = parse_param(text).name;
  if (!is_plain(name, "_-.")) {
    throw Error(fmt::format("{} is not the name of a flag", in_quotes(name)), "Use letters, digits, '_', '-' and '.'.");
  }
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
  if (job.script.empty()) {
    Words words = job.command;
    append(words, arguments);
    return words;
  }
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

}  // namespace rrun
