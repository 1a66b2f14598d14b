#pragma once

#include <string>

#include "ledger/home.hpp"
#include "wire/names.hpp"

namespace rrun {

// The folder of a controller's job. See docs/internals/away.md.
struct Parcel {
  fs::path root;

  static Parcel around(const Home& home) { return {home.root.parent_path()}; }

  // What the user's computer sends.
  [[nodiscard]] fs::path script() const { return root / kControllerScript; }
  [[nodiscard]] fs::path programs() const { return root / "programs"; }
  [[nodiscard]] fs::path briefing() const { return root / "briefing"; }
  [[nodiscard]] fs::path snapshot() const { return root / "snapshot"; }
  [[nodiscard]] fs::path earlier_results(const std::string& run_id) const { return root / ("earlier-" + run_id); }

  // What the controller makes.
  [[nodiscard]] Home home() const { return {root / "home"}; }
  [[nodiscard]] fs::path results() const { return root / "results"; }
  [[nodiscard]] fs::path orders() const { return root / "orders"; }
  [[nodiscard]] fs::path answers() const { return root / "answers"; }
};

}  // namespace rrun
