#include "cli/context/invocation.hpp"

#include "job/values.hpp"

namespace rrun::cli {

std::string Invocation::value(std::string_view flag) const {
  std::string last;
  for (const auto& [name, text] : flags) {
    if (name == flag) last = text;
  }
  return last;
}

bool Invocation::is_on(std::string_view flag) const { return !value(flag).empty() && checked::boolean(value(flag)); }

}  // namespace rrun::cli
