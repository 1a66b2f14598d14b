#pragma once

#include <string>

#include "job/job.hpp"

namespace rrun {

// A param is one of these, and a later one overrides an earlier one of the same name:
//   NAME=VALUE   passes --NAME VALUE          NAME    passes --NAME alone
//   NAME+=VALUE  adds a further value to it   !NAME   passes nothing
struct Param : Assignment {
  bool adds = false;
  bool removes = false;
};

Param parse_param(const std::string& text);
std::string checked_param(const std::string& text);

Words params_to_arguments(const Words& params);

// The words to run. A script gets the params after its last word, and so before a comment or a here-document.
Words command_with_params(const Job& job);

// Whether the params reach a program: not after `done`, say, nor after the LINE of sh -c LINE.
bool can_take_params(const Job& job);

// The launcher that a command starts by itself, such as "mpirun". Empty if none can be seen.
std::string launcher_in(const Job& job);

}  // namespace rrun
