#pragma once

#include <optional>

#include "cli/views/views.hpp"

namespace rrun::cli {

// How the devices that a run paid for, or was given, spent their time while its job ran.
struct Waste {
  Seconds measured{0};  // of all devices together
  Seconds idle{0};
  Seconds at_full_load{0};
  std::optional<double> idle_usd;  // nothing on a machine without a price
  Words advice;                    // each a finding and what to do about it

  [[nodiscard]] double idle_share() const { return measured > 0s ? idle / measured : 0; }
};

// Of a sweep or a pipeline: all of its parts together.
Waste measure_waste(Ledger& ledger, const RunView& view);

// For the closing summary. Empty if there is nothing to mend.
Words waste_lines(Ledger& ledger, const RunView& view);

}  // namespace rrun::cli
