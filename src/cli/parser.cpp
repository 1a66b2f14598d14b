#include "cli/parser.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/version.hpp"
#include "cli/command_table.hpp"
#include "cli/terminal/streams.hpp"

namespace rrun::cli {
namespace {

constexpr int kHelpColumn = 32;

std::string overview() {
  std::string text =
      "rrun runs a folder's training job on another machine as if it ran here.\n\n"
      "  rrun launch --on g5.xlarge -- python train.py --epochs 3\n\nCommands:\n";
  for (const CommandSpec& command : all_commands()) {
    text += fmt::format("  {:<18}{}\n", command.name + " " + command.operand, command.summary);
  }
  return text +
         "\nRUN is an id, the start of one, a name, or `last`. `rrun COMMAND --help` lists a command's options.\n";
}

const CommandSpec& find_command(const std::string& name) {
  Words names;
  for (const CommandSpec& command : all_commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  throw Error("unknown command " + in_quotes(name), suggest(name, names, "`rrun --help` lists the commands."));
}

void describe(const CommandSpec& command, CLI::App& app) {
  app.allow_extras();
  app.get_formatter()->column_width(kHelpColumn);
  for (const Flag& flag : command.flags) {
    const std::string names = flag.short_name.empty() ? flag.name : flag.short_name + "," + flag.name;
    CLI::Option* option =
        flag.placeholder.empty() ? app.add_flag(names) : app.add_option(names)->option_text(flag.placeholder);
    option->description(flag.help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

// The parser takes them last to first, and would read `--flag=` as lacking its value.
Words for_the_parser(const Words& words) {
  Words prepared;
  for (const std::string& word : words) {
    const bool is_empty_value = word.starts_with("--") && word.find('=') == word.size() - 1;
    append(prepared, is_empty_value ? Words{word.substr(0, word.size() - 1), ""} : Words{word});
  }
  std::ranges::reverse(prepared);
  return prepared;
}

// With an empty variable, `--name $NAME --dry-run` would take the switch for the name, and really launch.
void refuse_flags_as_values(const CommandSpec& command, const Words& words) {
  const auto flag_named = [&](const std::string& word) { return std::ranges::find(command.flags, word, &Flag::name); };
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    const auto flag = flag_named(words[i]);
    if (flag == command.flags.end() || flag->placeholder.empty()) continue;
    const std::string& value = words[++i];
    if (!flag->placeholder.starts_with("ARG") && flag_named(split_assignment(value).name) != command.flags.end()) {
      throw Error(fmt::format("{} needs a value, and is followed by {}", flag->name, in_quotes(value)),
                  fmt::format("If that is the value, write {}={}", flag->name, printable(value)));
    }
  }
}

void take_operand(Invocation& invocation, Words extras) {
  const CommandSpec& command = *invocation.command;
  const std::string see_help = fmt::format("See `rrun {} --help`.", command.name);
  if (!extras.empty() && !extras.front().starts_with('-') && !command.operand.empty() && invocation.operand.empty()) {
    invocation.operand = extras.front();
    extras.erase(extras.begin());
  }
  const bool takes_two = contains(command.operand, " ");
  if (takes_two && !extras.empty() && !extras.front().starts_with('-')) {
    invocation.second_operand = extras.front();
    extras.erase(extras.begin());
  }
  if (!extras.empty() && extras.front().starts_with('-')) {
    Words names;
    for (const Flag& flag : command.flags) names.push_back(flag.name);
    const std::string name = split_assignment(extras.front()).name;
    throw Error("unknown option " + in_quotes(name), suggest(name, names, see_help));
  }
  if (!extras.empty()) {
    throw Error("unexpected argument " + in_quotes(extras.front()),
                command.takes_command
                    ? "Put the command after --, and repeat an option for each value: --env A=1 --env B=2."
                    : see_help);
  }
  if ((takes_two ? invocation.second_operand : invocation.operand).empty() && !command.operand.empty() &&
      !command.operand.starts_with('[')) {
    throw Error(fmt::format("`rrun {}` needs a {}", command.name, replace_all(command.operand, " ", " and a ")),
                command.operand == "RUN" ? "Give an id, a name or `last`; `rrun ls` lists them." : see_help);
  }
}

}  // namespace

std::optional<Invocation> parse_command_line(const Words& words) {
  if (words.empty()) {
    print_to_stderr(overview());
    throw Error("no command was given");
  }
  if (is_one_of(words.front(), {"-h", "--help", "help", "--version"})) {
    print(words.front() == "--version" ? fmt::format("rrun {}\n", version()) : overview());
    return std::nullopt;
  }
  Invocation invocation{&find_command(words.front())};
  const CommandSpec& command = *invocation.command;
  const auto dashes = std::ranges::find(words, "--");
  const Words after_dashes(dashes == words.end() ? dashes : dashes + 1, words.end());

  CLI::App app(command.summary, std::string(trim(fmt::format("rrun {} {}", command.name, command.operand))));
  describe(command, app);
  refuse_flags_as_values(command, {words.begin(), dashes});
  try {
    app.parse(for_the_parser({words.begin() + 1, dashes}));
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(printable(trim(error.what())), fmt::format("See `rrun {} --help`.", command.name));
  }
  std::map<const CLI::Option*, std::size_t> taken;
  for (const CLI::Option* option : app.parse_order()) {
    invocation.flags.emplace_back(option->get_name(), option->results().at(taken[option]++));
  }
  Words extras = app.remaining();
  if (command.takes_command) {
    invocation.job_command = after_dashes;
  } else if (after_dashes.size() == 1 && !command.operand.empty()) {
    invocation.operand = after_dashes.front();
  } else {
    append(extras, after_dashes);
  }
  take_operand(invocation, extras);
  return invocation;
}

}  // namespace rrun::cli
