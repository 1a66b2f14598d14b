#pragma once

#include <string>
#include <string_view>

#include "cli/views/views.hpp"

namespace rrun::cli {

// All that a report shows, as JSON text. A plain run is a report with one part.
std::string report_data(Ledger& ledger, const RunView& view);

// The same for several runs side by side.
std::string comparison_data(Ledger& ledger, const std::vector<RunView>& views);

// The files of src/cli/report/ and the chart library, put together by cmake/EmbedReport.cmake. @DATA@ stands for the
// data.
std::string_view report_template();

}  // namespace rrun::cli
