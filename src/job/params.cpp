#include "job/params.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"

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
  Words names;
  std::map<std::string, Words> values;
  for (const std::string& text : params) {
    const Param param = parse_param(text);
    if (std::ranges::find(names, param.name) == names.end()) names.push_back(param.name);
    if (!param.adds) values[param.name].clear();
    if (param.value) values[param.name].push_back(*param.value);
    if (param.removes) std::erase(names, param.name);
  }
  Words arguments;
  for (const std::string& name : names) {
    const std::string flag = name.starts_with('-') ? name : "--" + name;
    const Words& given = values[name];
    if (given.size() == 1 && given[0].starts_with('-')) {
      arguments.push_back(flag + "=" + given[0]);  // on its own, the value would pass for a flag
    } else {
      arguments.push_back(flag);
      append(arguments, given);
    }
  }
  return arguments;
}

}  // namespace rrun
