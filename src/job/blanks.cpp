#include "job/blanks.hpp"

#include <algorithm>
#include <array>

namespace rrun {
namespace {

constexpr std::array<std::string_view, 9> kBlanks = {" ",      "\t",     "\f",     "\v",    "\u00a0",
                                                     "\u2003", "\u2009", "\u202f", "\u3000"};

}  // namespace

std::string_view skip_blanks(std::string_view text) {
  for (;;) {
    const auto* blank = std::ranges::find_if(kBlanks, [&](std::string_view each) { return text.starts_with(each); });
    if (blank == kBlanks.end()) return text;
    text.remove_prefix(blank->size());
  }
}

std::string_view trim_blanks(std::string_view text) {
  for (text = skip_blanks(text);;) {
    const auto* blank = std::ranges::find_if(kBlanks, [&](std::string_view each) { return text.ends_with(each); });
    if (blank == kBlanks.end()) return text;
    text.remove_suffix(blank->size());
  }
}

}  // namespace rrun
