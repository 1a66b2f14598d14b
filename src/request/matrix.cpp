#include "request/matrix.hpp"

#include <map>
#include <set>

#include "base/error.hpp"
#include "job/command.hpp"
#include "job/values.hpp"
#include "request/placeholders.hpp"

namespace rrun {
namespace {

std::string filled(const Setting& setting, const Variables& values, Reading reading) try {
  if (setting.key != "runtime_args") return fill_placeholders(setting.value, values, reading);
  Words words = shell_split(setting.value);
  for (std::string& word : words) word = fill_placeholders(word, values, reading);
  return shell_join(words);
} catch (const Error& error) {
  throw Error(fmt::format("{}: {}", setting.origin, error.what()), error.cure());
}

void fill_all(Settings& settings, const Variables& values) {
  Words command;  // with its values, one of which may name the shell
  for (const Setting& setting : settings) {
    if (setting.key == kCommandKey) command.push_back(filled(setting, values, Reading::kText));
  }
  const std::vector<Reading> readings = readings_of(command);
  auto of_next_word = readings.begin();
  for (Setting& setting : settings) {
    const Reading of_option = is_one_of(setting.key, {kScriptKey, "setup"}) ? Reading::kScript : Reading::kText;
    setting.value = filled(setting, values, setting.key == kCommandKey ? *of_next_word++ : of_option);
  }
}

}  // namespace

std::vector<Axis> parse_matrix(const Words& texts) {
  std::vector<Axis> axes;
  std::map<std::string, std::size_t> places;
  for (const std::string& text : texts) {
    const Param pair = parse_param(text);
    if (!checked::is_variable_name(pair.name) || (!pair.removes && !pair.adds && pair.value.value_or("").empty())) {
      throw Error(fmt::format("--matrix: {} is not a name with values", in_quotes(text)),
                  "Write it like lr=1e-5,3e-5.");
    }
    if (places.emplace(pair.name, axes.size()).second) axes.push_back({pair.name});
    Words& values = axes[places[pair.name]].values;
    if (pair.adds) {
      values.push_back(*pair.value);
    } else {
      values = each_of(split(pair.value.value_or(""), ','),
                       [](const std::string& value) { return std::string(trim(value)); });
    }
  }
  std::erase_if(axes, [](const Axis& axis) { return axis.values.empty(); });
  return axes;
}

std::size_t count_combinations(const std::vector<Axis>& axes, std::size_t most) {
  double count = 1;
  for (const Axis& axis : axes) count *= static_cast<double>(axis.values.size());
  if (count > static_cast<double>(most)) {
    throw Error(fmt::format("the matrix has {:.12g} combinations, more than the limit of {} trials", count, most),
                "Give fewer values, or split it into several sweeps.");
  }
  return static_cast<std::size_t>(count);
}

Words combination(const std::vector<Axis>& axes, std::size_t index) {
  Words params(axes.size());
  for (std::size_t at = axes.size(); at-- > 0; index /= axes[at].values.size())
    params[at] = axes[at].name + "=" + axes[at].values[index % axes[at].values.size()];
  return params;
}

double mean_bytes_added(const std::vector<Axis>& axes, const Settings& settings) {
  Variables names;
  for (const Axis& axis : axes) names.try_emplace(axis.name);
  std::map<std::string_view, double> uses;
  for (const Setting& setting : settings) {
    for (const Placeholder& placeholder : find_placeholders(setting.value, names)) ++uses[placeholder.name];
  }
  double bytes = 0;
  for (const Axis& axis : axes) {
    const double share = (1 + uses[axis.name]) / static_cast<double>(axis.values.size());  // 1 for the trial's label
    for (const std::string& value : axis.values) bytes += share * static_cast<double>(axis.name.size() + value.size());
  }
  return bytes;
}

Settings substitute(Settings settings, const Words& params) {
  const Variables values = variables_in(params);
  std::set<std::string_view> used;
  for (const Setting& setting : settings) {
    for (const Placeholder& placeholder : find_placeholders(setting.value, values)) used.insert(placeholder.name);
  }
  fill_all(settings, values);
  for (const std::string& param : params) {
    const std::string name = split_assignment(param).name;
    if (used.contains(name) && !is_one_of(name, {"on", "devices"})) continue;
    if (find_option(name) == nullptr) {
      throw Error(fmt::format("--matrix {0} would change nothing, as {{{0}}} appears nowhere", name),
                  fmt::format("Put {{{}}} in the command, in --env or in another option.", name));
    }
    if (!used.contains(name) || !has(settings, name, &Setting::key))
      settings.push_back({name, values.at(name), "--matrix " + name, std::filesystem::current_path()});
  }
  return settings;
}

}  // namespace rrun
