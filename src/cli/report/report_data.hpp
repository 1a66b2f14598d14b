#pragma once

#include <string>

#include "cli/views/views.hpp"

namespace rrun::cli {

// All that a report shows, as JSON text. A plain run is a report with one part.
std::string report_data(Ledger& ledger, const RunView& view);

}  // namespace rrun::cli
