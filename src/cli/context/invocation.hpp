#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"
#include "job/option.hpp"
#include "request/options.hpp"

namespace rrun::cli {

class Context;

struct Example {
  std::string purpose;
  std::string line;
};

// One row describes a command for the parser, the help, the completions and the manual alike.
struct CommandSpec {
  std::string name;
  std::string operand;  // such as RUN; in brackets if it may be left out
  std::string help;
  std::vector<Flag> flags;
  std::function<int(Context&)> run;
  std::vector<Example> examples;
  bool takes_command = false;  // after --
  std::string group;           // its heading in the overview
};

// A parsed command line.
struct Invocation {
  const CommandSpec* command = nullptr;
  std::string operand;
  std::string second_operand;
  Words further_operands;                                  // of one that ends in ...
  std::vector<std::pair<std::string, std::string>> flags;  // in order; a switch has the value "true"
  Words job_command;

  [[nodiscard]] std::string value(std::string_view flag) const;
  [[nodiscard]] bool is_given(std::string_view flag) const { return !value(flag).empty(); }
  [[nodiscard]] bool is_on(std::string_view flag) const;
};

// The URLs of --notify, for a command that launches what was described earlier: its flags, and the user's defaults.
Words notify_urls(const Invocation& invocation);
Words notify_urls(const Settings& settings);

// Of $XDG_CONFIG_HOME/rrun/config.yaml, if there is one.
Settings users_own_settings();

// Those, then the job file, then the overlay, then the flags.
Settings gather_settings(const Invocation& invocation);

}  // namespace rrun::cli
