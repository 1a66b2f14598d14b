#include "ledger/home.hpp"

#include "base/environment.hpp"

namespace rrun {

Home Home::from_environment() {
  if (const auto home = environment_value("RRUN_HOME")) return {resolve_path(*home, ".")};
  return {resolve_path(environment_value("XDG_STATE_HOME").value_or("~/.local/state"), ".") / "rrun"};
}

}  // namespace rrun
