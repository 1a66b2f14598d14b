#pragma once

// Puts a trial's values in the place of each {NAME}, so that they stay text.

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "job/shell_command.hpp"

namespace rrun {

struct Placeholder {
  std::size_t at = 0;  // of its {
  std::string_view name;
  std::string_view value;

  [[nodiscard]] std::size_t end() const { return at + name.size() + 2; }
};

// Those whose names have `values`, into which they point. ${NAME} is the shell's.
std::vector<Placeholder> find_placeholders(std::string_view text, const Variables& values);

// Fails where a shell would read a value as anything but text, and if the result is too long for an argument.
std::string fill_placeholders(std::string_view text, const Variables& values, Reading reading);

}  // namespace rrun
