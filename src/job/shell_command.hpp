#pragma once

// Which words of one command a shell will read as code.

#include <vector>

#include "base/text.hpp"

namespace rrun {

enum class Reading {
  kText,    // it reaches a program as it is
  kScript,  // the LINE of sh -c LINE, whatever the flags, and behind any wrapper
  kCode,    // a part of what eval, ssh or the like put together for a shell
};

// One for each word.
std::vector<Reading> readings_of(const Words& command);

// Whether the command may hand its stdin to a shell.
bool may_run_its_input(const Words& command);

}  // namespace rrun
