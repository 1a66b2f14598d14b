#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace rrun {

// Columns with two spaces between them. Cells are made printable.
std::string format_table(const std::vector<Words>& rows);

// RFC 4180. Text that a spreadsheet would take for a formula gets an apostrophe in front.
std::string format_csv(const std::vector<Words>& rows);

}  // namespace rrun
