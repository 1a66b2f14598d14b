#pragma once

// Reads a script as far as is needed to add text to it. The syntax is that of POSIX sh, with bash's common additions.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace rrun {

// How the shell treats one byte of a script.
enum class Quoting : std::uint8_t {
  kUnclear,  // syntax, or a place on which shells differ
  kBare,
  kSingle,
  kDouble,    // or in a here-document, which expands in the same way
  kVerbatim,  // in a here-document whose delimiter is quoted
  kComment,
  kArithmetic,
  kCode,  // a second shell reads it
};

struct ShellOutline {
  std::vector<Quoting> quoting;                   // for each byte
  std::set<std::string, std::less<>> delimiters;  // of the here-documents

  // Unquoted, from the program on, in the order in which they end. Empty for what names no program, such as `done`.
  std::vector<Words> commands;
  std::size_t end_of_last_word = 0;  // of the last command
};

// Never fails: what it cannot follow is left unclear. It takes time in proportion to the script.
ShellOutline outline_of(std::string_view script);

}  // namespace rrun
