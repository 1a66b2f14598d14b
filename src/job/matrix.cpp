#include "job/matrix.hpp"

#include <algorithm>
#include <set>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/shell.hpp"
#include "job/values.hpp"

namespace rrun {
namespace {

// The quote that is open at the end of `script`, or 0.
char open_quote(std::string_view script) {
  char quote = 0;
  for (std::size_t at = 0; at < script.size(); ++at) {
    const char c = script[at];
    if (c == '\\' && quote != '\'') {
      ++at;
    } else if (c == '#' && quote == 0 && (at == 0 || trim(script.substr(at - 1, 1)).empty())) {
      at = std::min(script.find('\n', at), script.size());
    } else if ((c == '"' || c == '\'') && (quote == 0 || quote == c)) {
      quote = quote == 0 ? c : '\0';
    }
  }
  return quote;
}

class Substitution {
 public:
  explicit Substitution(const Words& params) {
    for (const std::string& param : params)
      values_[split_assignment(param).name] = split_assignment(param).value.value_or("");
  }

  std::string apply(std::string_view text, const std::string& key, bool is_script) {
    std::string result;
    while (!text.empty()) {
      const bool may_start = text.starts_with('{') && !result.ends_with('$') && contains(text, "}");
      const auto found = may_start ? values_.find(std::string(text.substr(1, text.find('}') - 1))) : values_.end();
      if (found == values_.end()) {
        result += text.front();
        text.remove_prefix(1);
        continue;
      }
      const auto& [name, value] = *found;
      used_.insert(name);
      result += is_script ? for_shell(name, open_quote(result)) : key == "runtime_args" ? shell_quote(value) : value;
      text.remove_prefix(name.size() + 2);
    }
    return result;
  }

  [[nodiscard]] bool has_used(const std::string& name) const { return used_.contains(name); }
  [[nodiscard]] const Variables& variables() const { return variables_; }

 private:
  // Through a variable, whose value a shell never reads as syntax, wherever it stands.
  std::string for_shell(const std::string& name, char quote) {
    if (is_plain(values_[name], "._-+/:,@%")) return values_[name];
    const std::string variable = "RRUN_MATRIX_" + name;
    variables_[variable] = values_[name];
    return fmt::format(fmt::runtime(quote == '"'    ? "${{{}}}"
                                    : quote == '\'' ? R"('"${{{}}}"')"
                                                    : R"("${{{}}}")"),
                       variable);
  }

  Variables values_;
  std::set<std::string> used_;
  Variables variables_;
};

// Whether `settings[index]` is the LINE of a command such as: sh -c LINE
bool follows_shell_flag(const Settings& settings, std::size_t index) {
  if (index < 2 || settings[index].key != kCommandKey || settings[index - 2].key != kCommandKey) return false;
  const std::string& flag = settings[index - 1].value;
  const std::string program = std::filesystem::path(settings[index - 2].value).filename();
  return is_one_of(program, {"sh", "bash", "dash", "zsh", "ash"}) && flag.starts_with('-') && flag.ends_with('c');
}

}  // namespace

std::vector<Axis> parse_matrix(const Words& texts) {
  std::vector<Axis> axes;
  for (const std::string& text : texts) {
    Assignment pair = split_assignment(text);
    const bool adds = pair.value && pair.name.ends_with('+');
    const bool empties = !pair.value && pair.name.starts_with('!');
    if (adds) pair.name.pop_back();
    if (empties) pair.name.erase(0, 1);
    if (!checked::is_variable_name(pair.name) || (!empties && !adds && pair.value.value_or("").empty())) {
      throw Error(fmt::format("--matrix: {} is not a name with values", in_quotes(text)),
                  "Write it like lr=1e-5,3e-5.");
    }
    auto axis = std::ranges::find(axes, pair.name, &Axis::name);
    if (axis == axes.end()) axis = axes.insert(axis, {pair.name});
    if (!adds) axis->values.clear();
    if (adds) axis->values.push_back(*pair.value);
    for (const std::string& value : adds ? Words() : split(pair.value.value_or(""), ','))
      axis->values.emplace_back(trim(value));
  }
  std::erase_if(axes, [](const Axis& axis) { return axis.values.empty(); });
  return axes;
}

std::vector<Words> combinations(const std::vector<Axis>& axes, std::size_t most) {
  double count = 1;
  for (const Axis& axis : axes) count *= static_cast<double>(axis.values.size());
  if (count > static_cast<double>(most)) {
    throw Error(fmt::format("the matrix has {:.0f} combinations, more than the limit of {} trials", count, most),
                "Give fewer values, or split it into several sweeps.");
  }
  std::vector<Words> all = {{}};
  for (const Axis& axis : axes) {
    for (const Words& start : std::exchange(all, {})) {
      for (const std::string& value : axis.values) all.emplace_back(start).push_back(axis.name + "=" + value);
    }
  }
  return all;
}

Settings substitute(Settings settings, const Words& params) {
  Substitution substitution(params);
  for (std::size_t index = 0; index < settings.size(); ++index) {
    Setting& setting = settings[index];
    const bool is_script = is_one_of(setting.key, {kScriptKey, "setup"}) || follows_shell_flag(settings, index);
    setting.value = substitution.apply(setting.value, setting.key, is_script);
  }
  const std::filesystem::path folder = std::filesystem::current_path();
  for (const auto& [name, value] : substitution.variables())
    settings.push_back({"env", fmt::format("{}={}", name, value), "--matrix", folder});
  for (const std::string& param : params) {
    const Assignment pair = split_assignment(param);
    if (substitution.has_used(pair.name) && !is_one_of(pair.name, {"on", "devices"})) continue;
    if (find_option(pair.name) == nullptr) {
      throw Error(fmt::format("--matrix {0} would change nothing, as {{{0}}} appears nowhere", pair.name),
                  fmt::format("Put {{{}}} in the command, in --env or in another option.", pair.name));
    }
    const bool is_given = std::ranges::count(settings, pair.name, &Setting::key) > 0;
    if (!substitution.has_used(pair.name) || !is_given)
      settings.push_back({pair.name, pair.value.value_or(""), "--matrix " + pair.name, folder});
  }
  return settings;
}

}  // namespace rrun
