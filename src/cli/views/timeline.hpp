#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/views/views.hpp"

namespace rrun::cli {

struct PhaseSpan {
  std::string phase;  // that of an event; or prepare, before the first; or wait, between the job and its collection
  Instant from;
  Instant to;
  std::optional<double> cost_usd;
};

// The run's whole life without gaps, in order. The costs leave out only what the bill adds for its minimum.
std::vector<PhaseSpan> phase_spans(const RunFiles& files, const RunView& view);

}  // namespace rrun::cli
