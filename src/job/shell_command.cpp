#include "job/shell_command.hpp"

#include <algorithm>
#include <array>

namespace rrun {
namespace {

std::string_view program_of(std::string_view word) { return word.substr(word.rfind('/') + 1); }

bool is_shell(std::string_view word) {
  const auto is_named = [](std::string_view name) {
    return is_one_of(name, {"sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh"});
  };
  if (is_named(program_of(word))) return true;
  if (!contains_any(word, {"$", "`"})) return false;
  word = word.substr(0, word.find_last_not_of(")}`") + 1);  // as in $SHELL, ${SHELL:-sh} or $(which bash)
  const std::string name = to_lower(word.substr(word.find_last_of("${/- ") + 1));
  return name == "shell" || is_named(name);
}

// Moves `at` from a shell's name to its first operand. True if that is a script.
bool skip_shell_flags(const Words& command, std::size_t& at) {
  bool takes_script = false;
  for (++at; at < command.size() && (command[at].starts_with('-') || command[at].starts_with('+'));) {
    const std::string& flag = command[at++];
    if (is_one_of(flag, {"-", "--"})) break;
    if (flag.starts_with("--")) {
      at += is_one_of(flag, {"--rcfile", "--init-file", "--emulate"}) ? 1U : 0U;
    } else {
      takes_script = takes_script || contains(flag, "c");
      at += static_cast<std::size_t>(std::ranges::count(to_lower(flag), 'o'));  // each has a word of its own
    }
  }
  return takes_script && at < command.size();
}

// Programs that make a shell line of their words, from one of these flags on.
struct LineRunner {
  std::string_view program;
  std::string_view letters;  // none: it always does
  std::size_t operands = 0;  // that may stand before the flag
};
constexpr std::array<LineRunner, 11> kLineRunners = {{{"ssh"},
                                                      {"watch"},
                                                      {"env", "S"},
                                                      {"sudo", "is"},
                                                      {"su", "c", 1},
                                                      {"runuser", "c", 1},
                                                      {"flock", "c", 1},
                                                      {"script", "c", 1},
                                                      {"fish", "c"},
                                                      {"csh", "c"},
                                                      {"tcsh", "c"}}};

constexpr std::size_t kMostRunnerWords = 16;

bool runs_a_line(const Words& command, std::size_t at) {
  const auto* runner = std::ranges::find(kLineRunners, program_of(command[at]), &LineRunner::program);
  if (runner == kLineRunners.end()) return false;
  const std::size_t end = std::min(command.size(), at + kMostRunnerWords);
  std::size_t operands = 0;
  for (++at; at < end && operands <= runner->operands; ++at) {
    const std::string& word = command[at];
    if (!word.starts_with('-')) {
      ++operands;
    } else if (word.starts_with("--")
                   ? is_one_of(split_assignment(word).name, {"--command", "--split-string", "--shell"})
                   : word.find_first_of(runner->letters) != std::string::npos) {
      return true;
    }
  }
  return runner->letters.empty();
}

// The first word of those that a shell reads a second time, or the end. Names such as eval and watch are also good
// arguments of a training script, so they count only where a program may be named.
std::size_t start_of_code(const Words& command) {
  if (command.empty()) return 0;
  if (is_one_of(command.front(), {"eval", "trap", "let", "alias"})) return 1;
  const bool is_wrapped = is_one_of(program_of(command.front()), {"env", "sudo", "timeout", "nice", "nohup", "setsid",
                                                                  "stdbuf", "time", "exec", "command", "xargs"});
  for (std::size_t at = 0; at < (is_wrapped ? command.size() : 1); ++at) {
    if (runs_a_line(command, at)) return at + 1;
  }
  return command.size();
}

}  // namespace

std::vector<Reading> readings_of(const Words& command) {
  std::vector<Reading> readings(start_of_code(command), Reading::kText);
  for (std::size_t at = 0; at < readings.size();) {
    if (!is_shell(command[at])) {
      ++at;
    } else if (skip_shell_flags(command, at) && at < readings.size()) {
      readings[at++] = Reading::kScript;
    }
  }
  readings.resize(command.size(), Reading::kCode);
  return readings;
}

bool may_run_its_input(const Words& command) {
  const std::vector<Reading> readings = readings_of(command);
  return has(readings, Reading::kCode) || (!has(readings, Reading::kScript) && std::ranges::any_of(command, is_shell));
}

}  // namespace rrun
