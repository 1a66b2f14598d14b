#pragma once

#include <string>
#include <string_view>

namespace rrun::cli {

// The files of src/cli/report/ and the chart library, put together by cmake/EmbedReport.cmake. @DATA@ stands for the
// data.
std::string_view report_template();

}  // namespace rrun::cli
