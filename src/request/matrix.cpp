#include "request/matrix.hpp"

#include <cmath>
#include <map>
#include <random>
#include <set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "job/command.hpp"
#include "job/values.hpp"
#include "request/placeholders.hpp"
#include "request/range.hpp"
#include "request/request.hpp"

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

struct NamedValues {
  std::string name;
  Words values;
};

[[noreturn]] void refuse_as_no_pair(const std::string& text) {
  throw Error(fmt::format("--matrix: {} is not a name with values", in_quotes(text)),
              "Write it like lr=1e-5,3e-5. A name has only letters, digits and '_'.");
}

std::vector<NamedValues> named_values_in(const Words& texts) {
  std::vector<NamedValues> all;
  std::map<std::string, std::size_t> places;
  for (const std::string& text : texts) {
    if (text.starts_with(kNextCombination)) continue;
    const Param pair = parse_param(text);
    if (!checked::is_variable_name(pair.name) || (!pair.removes && !pair.adds && pair.value.value_or("").empty()))
      refuse_as_no_pair(text);
    if (places.emplace(pair.name, all.size()).second) all.push_back({pair.name});
    Words& values = all[places[pair.name]].values;
    if (pair.adds) {
      values.push_back(*pair.value);
    } else {
      values = each_of(split(pair.value.value_or(""), ','),
                       [](const std::string& value) { return std::string(trim(value)); });
    }
  }
  return all;
}

// Without the names that have values of their own, and then without those that are alike.
std::vector<Words> combinations_in(const Words& texts, const std::vector<NamedValues>& overriding) {
  std::vector<Words> given;
  for (const std::string& text : texts) {
    if (!text.starts_with(kNextCombination)) continue;
    const Assignment pair = split_assignment(text.substr(kNextCombination.size()));
    if (text == kNextCombination) {
      given.emplace_back();
    } else if (given.empty() || !checked::is_variable_name(pair.name) || !pair.value) {
      refuse_as_no_pair(text.substr(kNextCombination.size()));
    } else if (!has(overriding, pair.name, &NamedValues::name)) {
      given.back().push_back(text.substr(kNextCombination.size()));
    }
  }
  if (given.empty() || given.front().empty()) return {};
  const Words names = each_of(given.front(), [](const std::string& pair) { return split_assignment(pair).name; });
  std::vector<Words> combinations;
  std::set<Words> seen;
  for (const Words& each : given) {
    const Variables values = variables_in(each);
    if (values.size() != names.size() || !std::ranges::all_of(names, [&](auto& name) { return values.contains(name); }))
      throw Error(fmt::format("the combination {} does not have the names of the first", in_quotes(join(each, " "))),
                  "Give each a value for " + printable(join(names, ", ")) + ".");
    const Words ordered = each_of(names, [&](const std::string& name) { return name + "=" + values.at(name); });
    if (seen.insert(ordered).second || overriding.empty()) combinations.push_back(ordered);
  }
  return combinations;
}

}  // namespace

Matrix::Matrix(const Words& texts, std::optional<Sampling> sampling, std::size_t most) {
  const std::vector<NamedValues> named = named_values_in(texts);
  axes_.push_back(combinations_in(texts, named));
  for (const NamedValues& each : named)
    axes_.push_back(each_of(each.values, [&](const std::string& value) { return Words{each.name + "=" + value}; }));
  std::erase(axes_, Axis());
  if (axes_.empty()) throw Error("the matrix has no values", "Write it like lr=1e-5,3e-5.");
  double count = 1;
  for (const Axis& axis : axes_) count *= static_cast<double>(axis.size());
  if (sampling && sampling->count > most)
    throw Error(fmt::format("--samples is more than the limit of {} trials", most), "Draw fewer.");
  if (!sampling && count > static_cast<double>(most)) {
    throw Error(fmt::format("the matrix has {:.12g} combinations, more than the limit of {} trials", count, most),
                "Give fewer values, or draw some of them with --samples.");
  }
  size_ = sampling ? sampling->count : static_cast<std::size_t>(count);
  if (sampling) draw(*sampling);
}

// Each name has numbers of its own, so that adding one changes no other's values.
void Matrix::draw(const Sampling& sampling) {
  constexpr std::size_t kMostMissesInARow = 20'000;
  std::vector<std::mt19937_64> chances;
  std::vector<std::optional<Range>> ranges;
  for (const Axis& axis : axes_) {
    const Assignment first = split_assignment(axis[0][0]);
    chances.emplace_back(
        std::stoull(content_hash(fmt::format("{} {}", sampling.seed, first.name)).substr(0, 16), nullptr, 16));
    ranges.push_back(axis.size() == 1 && axis[0].size() == 1 ? parse_range(*first.value) : std::nullopt);
    if (ranges.back()) check_range(*ranges.back(), axis[0][0]);
  }
  std::set<Words> seen;
  for (std::size_t misses = 0; drawn_.size() < size_; ++misses) {
    if (misses > kMostMissesInARow)
      throw Error(fmt::format("--samples {} is more than the {} that the matrix has", size_,
                              count_of(seen.size(), "different trial")),
                  "Draw fewer, or give a range, such as lr=1e-5..1e-2:log.");
    Words choices;
    for (std::size_t at = 0; at < axes_.size(); ++at) {
      const double share = std::ldexp(static_cast<double>(chances[at]() >> 11U), -53);  // the same with every library
      choices.push_back(
          ranges[at] ? value_in_range(*ranges[at], share)
                     : fmt::format("#{}", static_cast<std::size_t>(share * static_cast<double>(axes_[at].size()))));
    }
    if (!seen.insert(choices).second) continue;
    drawn_.push_back(choices);
    misses = 0;
  }
}

Words Matrix::trial(std::size_t index) const {
  std::vector<Words> parts(axes_.size());
  for (std::size_t at = axes_.size(), rest = index; at-- > 0; rest /= axes_[at].size()) {
    const std::string choice = drawn_.empty() ? fmt::format("#{}", rest % axes_[at].size()) : drawn_[index][at];
    parts[at] = choice.starts_with('#') ? axes_[at][std::stoul(choice.substr(1))]
                                        : Words{split_assignment(axes_[at][0][0]).name + "=" + choice};
  }
  Words params;
  for (const Words& part : parts) append(params, part);
  return params;
}

double Matrix::mean_bytes_added(const Settings& settings) const {
  const Variables names = variables_in(trial(0));
  std::map<std::string_view, double> uses;
  for (const Setting& setting : settings) {
    for (const Placeholder& placeholder : find_placeholders(setting.value, names)) ++uses[placeholder.name];
  }
  double bytes = 0;
  for (const Axis& axis : axes_) {
    for (const Words& choice : axis) {
      for (const std::string_view pair : choice)  // once more for the trial's label
        bytes += (1 + uses[pair.substr(0, pair.find('='))]) * static_cast<double>(pair.size()) /
                 static_cast<double>(axis.size());
    }
  }
  return bytes;
}

std::string Matrix::unsampled_range() const {
  for (const Axis& axis : axes_) {
    if (drawn_.empty() && axis.size() == 1 && parse_range(*split_assignment(axis[0][0]).value)) return axis[0][0];
  }
  return {};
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
    if (find_option(name) == nullptr || is_of_a_sweep({name}) || is_one_of(name, {"metric", "sources", "from_stage"})) {
      throw Error(fmt::format("--matrix {0} would change nothing, as {{{0}}} appears nowhere", name),
                  fmt::format("Put {{{}}} in the command, in --env or in another option.", name));
    }
    if (!used.contains(name) || !has(settings, name, &Setting::key))
      settings.push_back({name, values.at(name), "--matrix " + name, std::filesystem::current_path()});
  }
  return settings;
}

}  // namespace rrun
