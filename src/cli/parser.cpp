#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <map>

#include "cli/command_table.hpp"
#include "cli/slips.hpp"

namespace rrun::cli {
namespace {

// Only for the command that is named, since a launch should not wait for the options of all others.
void describe(const CommandSpec& command, CLI::App& app, Invocation& invocation) {
  invocation.command = &command;
  const Words operands =
      split(replace_all(replace_all(replace_all(command.operand, "[", ""), "]", ""), "...", ""), ' ');
  if (!operands.empty()) app.add_option(operands[0], invocation.operand);
  if (command.operand.ends_with("...")) app.add_option("more", invocation.further_operands);
  if (operands.size() > 1) app.add_option(operands[1], invocation.second_operand);
  for (const Flag& flag : command.flags) {
    const std::string names = flag.short_name.empty() ? flag.name : flag.short_name + "," + flag.name;
    CLI::Option* option = flag.placeholder.empty() ? app.add_flag(names) : app.add_option(names);
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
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

// Takes the words after --, and refuses what is left over or missing.
void complete(Invocation& invocation, Words extras, const Words& after_dashes) {
  const CommandSpec& command = *invocation.command;
  if (command.takes_command) {
    invocation.job_command = after_dashes;
  } else if (after_dashes.size() == 1 && !command.operand.empty() && invocation.operand.empty()) {
    invocation.operand = after_dashes.front();
  } else {
    append(extras, after_dashes);
  }
  if (!extras.empty()) throw unexpected_words(command, extras);
  const std::string& last = contains(command.operand, " ") ? invocation.second_operand : invocation.operand;
  if (last.empty() && !command.operand.empty() && !command.operand.starts_with('[')) {
    throw Error(fmt::format("`rrun {}` needs a {}", command.name,
                            replace_all(replace_all(command.operand, "...", ""), " ", " and a ")),
                is_one_of(command.operand, {"RUN", "RUN..."}) ? "Give an id, a name or `last`; `rrun ls` lists them."
                                                              : see_help(command));
  }
}

}  // namespace

std::optional<Invocation> parse_command_line(const Words& words) {
  if (words.empty()) {
    print_to_stderr(overview());
    throw Error("no command was given");
  }
  if (words.front() == "help")
    return parse_command_line(words.size() > 1 ? Words{words[1], "--help"} : Words{"--help"});
  if (!is_one_of(words.front(), {"-h", "--help", "--version"}) &&
      !has(all_commands(), words.front(), &CommandSpec::name))
    throw unknown_command(words);
  const auto dashes = std::ranges::find(words, "--");
  const Words own(words.begin(), dashes);
  Invocation invocation;
  CLI::App app("", "rrun");
  app.allow_extras()->require_subcommand(0, 1);
  for (const CommandSpec& command : all_commands()) {
    CLI::App* subcommand = app.add_subcommand(command.name);
    subcommand->preparse_callback([&, subcommand](std::size_t /*words_left*/) {
      describe(command, *subcommand, invocation);
      refuse_flags_as_values(command, own);
    });
  }
  app.prefix_command()->set_version_flag("--version", "rrun " RRUN_VERSION "\n");
  try {
    app.parse(for_the_parser(own));
  } catch (const CLI::Success& request) {
    print(request.get_name() == "CallForVersion" ? request.what()
          : invocation.command                   ? help_of(*invocation.command)
                                                 : overview());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(printable(trim(error.what())), invocation.command ? see_help(*invocation.command) : "");
  }
  std::map<const CLI::Option*, std::size_t> taken;
  for (const CLI::Option* option : app.get_subcommands().front()->parse_order()) {
    if (option->nonpositional())
      invocation.flags.emplace_back(option->get_name(), option->results().at(taken[option]++));
  }
  complete(invocation, app.remaining(true), {dashes == words.end() ? dashes : dashes + 1, words.end()});
  return invocation;
}

}  // namespace rrun::cli
